/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Small helpers, under the names that the kernel gives them. */
#ifndef WEFT_UTIL_H
#define WEFT_UTIL_H

#include <errno.h>
#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
/* @to is a power of two. */
#define ALIGN(value, to) ((((value) - 1) | ((to) - 1)) + 1)

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define always_unused __attribute__((unused))

#define load_acquire(ptr) __atomic_load_n(ptr, __ATOMIC_ACQUIRE)
#define store_release(ptr, value) __atomic_store_n(ptr, value, __ATOMIC_RELEASE)
#define full_barrier() __atomic_thread_fence(__ATOMIC_SEQ_CST)

/* How a verb that returns an object reports failure. */
static inline void *weft_fail(int err)
{
	errno = err;
	return NULL;
}

#endif /* WEFT_UTIL_H */
