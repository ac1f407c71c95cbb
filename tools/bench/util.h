/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef UTIL_H
#define UTIL_H

#include <err.h>
#include <stdint.h>
#include <stdlib.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define EXIT_USAGE 2

static inline uint64_t min(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t div_round_up(uint64_t a, uint64_t b)
{
	return (a + b - 1) / b;
}

static inline void *must_have(void *object, const char *what)
{
	if (!object)
		err(EXIT_FAILURE, "%s", what);
	return object;
}

/* For calls that fail with -1 and errno. */
static inline int must(int result, const char *what)
{
	if (result < 0)
		err(EXIT_FAILURE, "%s", what);
	return result;
}

static inline void *allocate(size_t count, size_t size)
{
	return must_have(calloc(count, size), "calloc");
}

#endif /* UTIL_H */
