// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each allocation that a session makes through weft fails in turn. */
#include "lib/inject.h"
#include "lib/session.h"

#define PLENTY (1 << 30)

static const char *const allocators[] = { "failslab", "fail_page_alloc" };

/* Returns how much was granted before an allocation reached @space, and failed. */
static long run_until(const char *allocator, long space, unsigned int *broken)
{
	inject_set(allocator, "space", space);
	inject_set(allocator, "times", 1);
	inject_set(allocator, "probability", 100);
	*broken += session_end(session_start((struct script){ .rounds = 1 })) !=
		   FINISHED;
	inject_set(allocator, "probability", 0);
	return space - inject_get(allocator, "space");
}

/* From the last back, since each failure shows where the one before it ends. */
static void test_each(void)
{
	const char *allocator = allocators[test_arg()];
	unsigned int failed = 0, broken = 0;
	long space;

	if (!inject_possible(allocator))
		skip("this kernel has no fault injection");
	allow_seconds(900);
	inject_aim(allocator);
	space = run_until(allocator, PLENTY, &broken);
	expect_eq(broken, 0);
	while (space > 0) {
		doing("failing the allocation that reaches %ld", space);
		space = run_until(allocator, space, &broken);
		failed += !inject_get(allocator, "times");
	}
	note("%u allocations failed, and %u of them ended the session", failed,
	     broken);
	expect(failed > 0);
	expect(broken > 0 || test_arg());
	expect_healthy();
}

static const struct test_case cases[] = {
	{ "objects", test_each, 0 },
	{ "pages", test_each, 1 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
