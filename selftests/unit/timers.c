// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* InfiniBand's codes for lengths of time. */
#include "lib/ktap.h"
#include "proto/ack.h"

static void test_rnr_timer(void)
{
	static const u32 microseconds[] = {
		655360, 10,    20,    30,     40,     60,     80,     120,
		160,	240,   320,   480,    640,    960,    1280,   1920,
		2560,	3840,  5120,  7680,   10240,  15360,  20480,  30720,
		40960,	61440, 81920, 122880, 163840, 245760, 327680, 491520,
	};

	for (u8 code = 0; code <= WEFT_MAX_TIMER_CODE; code++)
		expect_eq(weft_rnr_timer_us(code), microseconds[code]);
}

/* Never less than the formula gives, and no overflow at the top. */
static void test_patience(void)
{
	for (u8 retries = 0; retries <= WEFT_MAX_RETRIES; retries++) {
		expect_eq(weft_retry_timeout_ms(0, retries), 0);
		for (u8 code = 1; code <= WEFT_MAX_TIMER_CODE; code++) {
			int64_t ns = (retries + 1) * 4 * 4096LL
				     << weft_max(code, 15);

			expect_between(weft_retry_timeout_ms(code, retries),
				       ns / 1000000, ns / 999000);
		}
	}
}

static const struct test_case cases[] = {
	{ "rnr-timer", test_rnr_timer, 0 },
	{ "patience", test_patience, 0 },
};

int main(int argc, char **argv)
{
	return ktap_main(cases, ARRAY_SIZE(cases), argc, argv);
}
