/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A table of cases, reported as KTAP. Each case runs in a process of its own,
 * so it frees nothing, and a failure, crash or hang ends that case alone.
 */
#ifndef SELFTESTS_KTAP_H
#define SELFTESTS_KTAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define __printf(format, first) \
	__attribute__((__format__(__printf__, format, first)))
#define __noreturn __attribute__((__noreturn__))

struct test_case {
	const char *name;
	void (*run)(void);
	long arg; /* for test_arg(), so that one function can be many cases */
};

/* For a macro that stands for several cases. */
#define ROWS(...) __VA_ARGS__

/*
 * Runs the cases that the arguments choose, and returns the exit status.
 * An argument is a glob to run, -GLOB to leave out, or --list.
 */
int ktap_main(const struct test_case *cases, size_t count, int argc,
	      char **argv);
/* Before ktap_main(): cases that do not apply to this run. There may be none. */
void ktap_leave_out(const char *glob);

long test_arg(void);
/* How many times longer everything may take, on a debug kernel. */
int slowdown(void);
/* Moves the case's deadline, at first 60 s, to this long after its start. */
void allow_seconds(unsigned int seconds);
/* As fork(), which must succeed. The child is killed when its parent ends. */
pid_t fork_tied(void);

/* Says what the case is doing, to be shown if it then fails. */
__printf(1, 2) void doing(const char *format, ...);
__printf(1, 2) void note(const char *format, ...);
__printf(1, 2) __noreturn void skip(const char *format, ...);
__printf(2, 3) __noreturn
	void fail_at(const char *where, const char *format, ...);

/*
 * Calls @undo after the case, however it ends, last in first out. That happens
 * in another process, so @data is copied and may point only to static objects.
 */
void defer(void (*undo)(const void *data), const void *data, size_t size);

int64_t now_ms(void);
/* Whether @fd became readable before now_ms() reached @deadline. */
bool readable_by(int fd, int64_t deadline);

/* Helpers that take a @where blame their caller's line, not their own. */
#define QUOTE(text) #text
#define QUOTE_VALUE(macro) QUOTE(macro)
#define HERE (__FILE__ ":" QUOTE_VALUE(__LINE__))

#define fail(...) fail_at(HERE, __VA_ARGS__)
#define expect(truth) check_true(HERE, #truth, truth)
#define expect_eq(got, want) check_eq(HERE, #got, got, want)
#define expect_between(got, least, most) \
	check_between(HERE, #got, got, least, most)
/* For a call that returns 0, or else an error number or -1 and errno. */
#define expect_ok(call) check_ok(HERE, #call, call)
/* For a call that returns a pointer, or NULL and errno. Yields the pointer. */
#define expect_ptr(call) check_ptr(HERE, #call, call)

void check_true(const char *where, const char *text, bool truth);
void check_eq(const char *where, const char *text, int64_t got, int64_t want);
void check_between(const char *where, const char *text, int64_t got,
		   int64_t least, int64_t most);
void check_ok(const char *where, const char *text, int result);
void *check_ptr(const char *where, const char *text, void *result);

#endif /* SELFTESTS_KTAP_H */
