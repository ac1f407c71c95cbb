// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Where messages live, and how they are checked.
 *
 * A message is its slot's pattern with a stamp at each end. While the clock
 * runs, only stamps are written and read. Afterwards, the last message in every
 * slot is compared in full.
 */
#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "bench.h"

#define STAMP sizeof(uint64_t)
#define CACHE_LINE 64
#define MAX_SHIFTS 4096

static uint64_t mix(uint64_t value)
{
	value *= 0x9e3779b97f4a7c15;
	return value ^ value >> 32;
}

static uint64_t stamp_of(const struct run *run, uint32_t conn, uint64_t n)
{
	/* Never zero, even in its first byte, since a blank slot is. */
	return htole64(mix(run->phase << 48 | (uint64_t)conn << 32 | n) | 1);
}

static void put_stamps(uint8_t *message, size_t size, uint64_t stamp)
{
	if (size < 2 * STAMP) {
		memcpy(message, &stamp, min(size, STAMP));
		return;
	}
	memcpy(message, &stamp, STAMP);
	memcpy(message + size - STAMP, &stamp, STAMP);
}

static bool has_stamps(const uint8_t *message, size_t size, uint64_t stamp)
{
	if (size < 2 * STAMP)
		return !memcmp(message, &stamp, min(size, STAMP));
	return !memcmp(message, &stamp, STAMP) &&
	       !memcmp(message + size - STAMP, &stamp, STAMP);
}

size_t slot_offset(const struct slots *slots, uint32_t conn, uint64_t n)
{
	size_t first = (size_t)conn * slots->per_connection;

	return (first + n % slots->per_connection) * slots->stride;
}

/*
 * Nobody sees a Write arrive. So each lands one stamp further into its slot
 * than the one before, and leaves that one's first stamp to be checked later.
 */
size_t slot_shift(const struct slots *slots, uint64_t n)
{
	if (!slots->shifted)
		return 0;
	return n / slots->per_connection % MAX_SHIFTS * STAMP;
}

static uint8_t *locate(const struct slots *slots, uint32_t conn, uint64_t n)
{
	return slots->base + slot_offset(slots, conn, n) + slot_shift(slots, n);
}

/* The source of a Read is stamped only once, by slots_reset(). */
static uint64_t expected_stamp(const struct run *run, uint32_t conn, uint64_t n)
{
	if (!(run->test->traffic & TO_SERVER))
		n %= run->sink.per_connection;
	return stamp_of(run, conn, n);
}

uint8_t *message_to_send(const struct run *run, uint32_t conn, uint64_t n)
{
	uint8_t *message = locate(&run->source, conn, n);

	put_stamps(message, run->plan.size, stamp_of(run, conn, n));
	return message;
}

uint8_t *message_to_receive(const struct run *run, uint32_t conn, uint64_t n)
{
	uint8_t *message = locate(&run->sink, conn, n);

	put_stamps(message, run->plan.size, 0);
	return message;
}

static void corrupt(uint32_t conn, uint64_t n)
{
	errx(EXIT_FAILURE, "message %" PRIu64 " of connection %u is corrupt", n,
	     conn);
}

void message_check(const struct run *run, uint32_t conn, uint64_t n)
{
	if (!has_stamps(locate(&run->sink, conn, n), run->plan.size,
			expected_stamp(run, conn, n)))
		corrupt(conn, n);
	if (run->arrivals)
		run->arrivals[n] = clock_read(&run->method);
}

/* Rounds the size up to whole words, for which there is always room. */
static void put_pattern(const struct run *run, uint8_t *message, uint32_t conn,
			uint32_t slot)
{
	uint64_t seed = le64toh(stamp_of(run, conn, slot));
	size_t size = run->plan.size;

	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = htole64(mix(seed + at));

		memcpy(message + at, &word, sizeof(word));
	}
	watchdog_feed();
}

static void map_slots(const struct run *run, struct slots *slots)
{
	slots->bytes = slot_offset(slots, run->plan.connections, 0);
	slots->base = mmap(NULL, slots->bytes, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (slots->base == MAP_FAILED)
		err(EXIT_FAILURE, "cannot allocate %zu bytes", slots->bytes);
}

static void lay_out(const struct run *run, struct slots *slots, bool shifted)
{
	const struct plan *plan = &run->plan;
	uint64_t most = plan->count > plan->warm_up ? plan->count :
						      plan->warm_up;
	size_t size = plan->size;

	slots->per_connection = plan->depth;
	if (run->test->traffic & CREDITED)
		slots->per_connection *= 2;
	slots->shifted = shifted;
	if (shifted)
		size += min(most / slots->per_connection, MAX_SHIFTS) * STAMP;
	slots->stride = div_round_up(size, CACHE_LINE) * CACHE_LINE;
}

/* Both layouts are always filled in, since they also describe the peer's. */
void slots_create(struct run *run)
{
	unsigned int traffic = run->test->traffic;

	lay_out(run, &run->source, false);
	lay_out(run, &run->sink, traffic & SHIFTED);
	if (traffic & (run->side == CLIENT ? TO_SERVER : TO_CLIENT))
		map_slots(run, &run->source);
	if (traffic & (run->side == CLIENT ? TO_CLIENT : TO_SERVER))
		map_slots(run, &run->sink);
}

static void reset_source(const struct run *run, uint32_t conn)
{
	uint32_t used = min(run->source.per_connection, run->count);

	for (uint32_t slot = 0; slot < used; slot++) {
		put_pattern(run, locate(&run->source, conn, slot), conn, slot);
		message_to_send(run, conn, slot);
	}
}

/* Each phase has its own pattern, so the last one's bytes cannot pass. */
void slots_reset(struct run *run)
{
	/* This also keeps page faults off the clock. */
	if (run->sink.base)
		memset(run->sink.base, 0, run->sink.bytes);
	if (!run->source.base)
		return;
	for (uint32_t conn = 0; conn < run->plan.connections; conn++)
		reset_source(run, conn);
}

static void verify_overwritten(const struct run *run, uint32_t conn, uint64_t n)
{
	while (slot_shift(&run->sink, n)) {
		n -= run->sink.per_connection;
		if (!has_stamps(locate(&run->sink, conn, n),
				min(run->plan.size, STAMP),
				stamp_of(run, conn, n)))
			corrupt(conn, n);
	}
}

static void verify_connection(const struct run *run, uint32_t conn,
			      uint8_t *model)
{
	uint32_t slots = run->sink.per_connection;
	size_t size = run->plan.size;

	for (uint64_t n = run->count - min(slots, run->count); n < run->count;
	     n++) {
		put_pattern(run, model, conn, n % slots);
		put_stamps(model, size, expected_stamp(run, conn, n));
		if (memcmp(model, locate(&run->sink, conn, n), size))
			corrupt(conn, n);
		verify_overwritten(run, conn, n);
	}
}

void slots_verify(const struct run *run)
{
	uint8_t *model;

	if (!run->sink.base)
		return;
	model = allocate(1, run->source.stride);
	for (uint32_t conn = 0; conn < run->plan.connections; conn++)
		verify_connection(run, conn, model);
	free(model);
}
