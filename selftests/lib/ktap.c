// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Running cases and reporting them. */
#include <fnmatch.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ktap.h"

#define DEFAULT_SECONDS 60
#define SECONDS_TO_DIE 10

/* kselftest's exit codes. */
enum verdict {
	PASSED = 0,
	FAILED = 1,
	SKIPPED = 4
};

struct deferred {
	void (*undo)(const void *data);
	uint64_t data[64];
};

/* Shared with the case's process, and so still there if that is killed. */
static struct {
	unsigned int seconds;
	char doing[256];
	char skip_reason[256];
	size_t deferred_count;
	struct deferred deferred[64];
} *record;

static const struct test_case *current;
static const char *left_out[4];
static size_t left_out_count;

void ktap_leave_out(const char *glob)
{
	if (left_out_count == ARRAY_SIZE(left_out))
		abort();
	left_out[left_out_count++] = glob;
}

long test_arg(void)
{
	return current->arg;
}

int slowdown(void)
{
	return atoi(getenv("WEFT_SLOWDOWN") ?: "1");
}

void allow_seconds(unsigned int seconds)
{
	record->seconds = seconds * slowdown();
}

void doing(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(record->doing, sizeof(record->doing), format, args);
	va_end(args);
}

void note(const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	printf("# %s\n", text);
}

void skip(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(record->skip_reason, sizeof(record->skip_reason), format,
		  args);
	va_end(args);
	_exit(SKIPPED);
}

void fail_at(const char *where, const char *format, ...)
{
	va_list args;

	printf("# %s: ", where);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
	_exit(FAILED);
}

void defer(void (*undo)(const void *data), const void *data, size_t size)
{
	struct deferred *entry = &record->deferred[record->deferred_count];

	expect(record->deferred_count < ARRAY_SIZE(record->deferred));
	expect(size <= sizeof(entry->data));
	entry->undo = undo;
	memcpy(entry->data, data, size);
	record->deferred_count++;
}

static void run_deferred(void)
{
	while (record->deferred_count) {
		struct deferred *entry =
			&record->deferred[--record->deferred_count];

		entry->undo(entry->data);
	}
}

static bool exits_within(pid_t child, unsigned int seconds)
{
	int fd = syscall(SYS_pidfd_open, child, 0);
	bool exited;

	expect_ok(fd < 0 ? -1 : 0);
	exited = readable_by(fd, now_ms() + seconds * 1000LL);
	close(fd);
	return exited;
}

/* A second at a time, since the case can move its deadline. */
static bool exits_in_time(pid_t child)
{
	for (unsigned int waited = 0; waited < record->seconds; waited++)
		if (exits_within(child, 1))
			return true;
	return false;
}

static enum verdict reap(pid_t child)
{
	int status;

	if (!exits_in_time(child)) {
		note("timed out after %u s", record->seconds);
		kill(child, SIGKILL);
		if (exits_within(child, SECONDS_TO_DIE))
			waitpid(child, NULL, 0);
		else
			note("and is stuck in the kernel");
		return FAILED;
	}
	expect_eq(waitpid(child, &status, 0), child);
	if (WIFSIGNALED(status))
		note("died: %s", strsignal(WTERMSIG(status)));
	if (!status)
		return PASSED;
	return WEXITSTATUS(status) == SKIPPED ? SKIPPED : FAILED;
}

pid_t fork_tied(void)
{
	pid_t child = fork();

	expect_ok(child < 0 ? -1 : 0);
	if (!child)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return child;
}

static enum verdict run_apart(void (*run)(void))
{
	pid_t child;

	allow_seconds(DEFAULT_SECONDS);
	child = fork_tied();
	if (!child) {
		run();
		_exit(PASSED);
	}
	return reap(child);
}

static enum verdict run_case(const struct test_case *test, size_t number)
{
	enum verdict verdict;

	current = test;
	memset(record, 0, sizeof(*record));
	verdict = run_apart(test->run);
	if (verdict == FAILED && *record->doing)
		note("while: %s", record->doing);
	if (record->deferred_count && run_apart(run_deferred) != PASSED)
		verdict = FAILED;
	printf("%sok %zu %s%s%s\n", verdict == FAILED ? "not " : "", number,
	       test->name, verdict == SKIPPED ? " # SKIP " : "",
	       verdict == SKIPPED ? record->skip_reason : "");
	return verdict;
}

static bool matches(const char *filter, const char *name)
{
	return !fnmatch(filter + (*filter == '-'), name, 0);
}

static bool is_chosen(const char *name, char **filters)
{
	bool any_wanted = false, wanted = false;

	for (size_t i = 0; i < left_out_count; i++)
		if (matches(left_out[i], name))
			return false;
	for (; *filters; filters++) {
		if (**filters != '-') {
			any_wanted = true;
			wanted |= matches(*filters, name);
		} else if (matches(*filters, name)) {
			return false;
		}
	}
	return wanted || !any_wanted;
}

/* A misspelt filter must not look like a run in which everything passed. */
static void check_filter(const struct test_case *cases, size_t count,
			 const char *filter)
{
	for (size_t i = 0; i < count; i++)
		if (matches(filter, cases[i].name))
			return;
	printf("Bail out! No case matches '%s'; see --list\n", filter);
	exit(FAILED);
}

static int run_chosen(const struct test_case *cases, size_t count,
		      char **filters)
{
	size_t tally[SKIPPED + 1] = {}, chosen = 0, number = 0;

	for (size_t i = 0; i < count; i++)
		chosen += is_chosen(cases[i].name, filters);
	printf("KTAP version 1\n1..%zu\n", chosen);
	for (size_t i = 0; i < count; i++)
		if (is_chosen(cases[i].name, filters))
			tally[run_case(&cases[i], ++number)]++;
	if (tally[FAILED])
		return FAILED;
	return tally[PASSED] ? PASSED : SKIPPED;
}

int ktap_main(const struct test_case *cases, size_t count, int argc,
	      char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	if (argc == 2 && !strcmp(argv[1], "--list")) {
		for (size_t i = 0; i < count; i++)
			puts(cases[i].name);
		return PASSED;
	}
	for (int i = 1; i < argc; i++)
		check_filter(cases, count, argv[i]);
	record = mmap(NULL, sizeof(*record), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	expect(record != MAP_FAILED);
	return run_chosen(cases, count, argv + 1);
}
