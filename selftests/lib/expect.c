// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Expectations, and what they print when they fail. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ktap.h"

void check_true(const char *where, const char *text, bool truth)
{
	if (!truth)
		fail_at(where, "expected %s", text);
}

void check_eq(const char *where, const char *text, int64_t got, int64_t want)
{
	if (got != want)
		fail_at(where,
			"%s is %" PRId64 " (%#" PRIx64 "), not %" PRId64
			" (%#" PRIx64 ")",
			text, got, got, want, want);
}

void check_between(const char *where, const char *text, int64_t got,
		   int64_t least, int64_t most)
{
	if (got < least || got > most)
		fail_at(where,
			"%s is %" PRId64 ", not from %" PRId64 " to %" PRId64,
			text, got, least, most);
}

void check_ok(const char *where, const char *text, int result)
{
	if (result)
		fail_at(where, "%s: %s", text,
			strerror(result == -1 ? errno : abs(result)));
}

void *check_ptr(const char *where, const char *text, void *result)
{
	if (!result)
		fail_at(where, "%s: %s", text, strerror(errno));
	return result;
}
