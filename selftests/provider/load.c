// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The provider's verdict on a libibverbs, which may be too old to run the other
 * programs. One of the two cases passes.
 */
#include <string.h>

#include "provider/lib/mock.h"

static void test_accepted(void)
{
	const char *message = mock_refusal();

	if (message)
		fail("%.*s", (int)strcspn(message, "\n"), message);
}

static void test_refused(void)
{
	const char *message = mock_refusal();

	expect(message && strstr(message, "this libibverbs is not supported"));
	note("%.*s", (int)strcspn(message, "\n"), message);
}

static const struct test_case cases[] = {
	{ .name = "accepted", .run = test_accepted },
	{ .name = "refused", .run = test_refused },
};

int main(int argc, char **argv)
{
	return ktap_main(cases, ARRAY_SIZE(cases), argc, argv);
}
