// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "buffer.h"

#define BLANK 0xa5
/* Odd, so that the pieces start at every alignment. */
#define GAP 67
#define WORD sizeof(uint64_t)
#define USUAL_ACCESS                                        \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | \
	 IBV_ACCESS_REMOTE_READ)

static uint64_t pattern_word(uint64_t seed, size_t index)
{
	uint64_t word = ((seed + 1) * 0x100000001b3 + index) *
			0x9e3779b97f4a7c15;

	return word ^ word >> 29;
}

static uint8_t pattern_byte(uint64_t seed, size_t position)
{
	return pattern_word(seed, position / WORD) >> position % WORD * 8;
}

/* A word at a time wherever it can, since emulated guests are slow. */
static void generate(uint8_t *data, size_t size, uint64_t seed, size_t position)
{
	for (; size && position % WORD; size--)
		*data++ = pattern_byte(seed, position++);
	for (; size >= WORD; size -= WORD, data += WORD, position += WORD) {
		uint64_t word = htole64(pattern_word(seed, position / WORD));

		memcpy(data, &word, WORD);
	}
	for (; size; size--)
		*data++ = pattern_byte(seed, position++);
}

static bool word_matches(const uint8_t *data, uint64_t seed, size_t position)
{
	uint64_t word;

	memcpy(&word, data, WORD);
	return le64toh(word) == pattern_word(seed, position / WORD);
}

static void compare(const char *where, const uint8_t *data, size_t size,
		    uint64_t seed, size_t position)
{
	while (size) {
		size_t step = 1;

		if (size >= WORD && !(position % WORD) &&
		    word_matches(data, seed, position))
			step = WORD;
		else if (*data != pattern_byte(seed, position))
			fail_at(where, "byte %zu is %#x%s, not %#x", position,
				*data, *data == BLANK ? " (blank)" : "",
				pattern_byte(seed, position));
		data += step;
		position += step;
		size -= step;
	}
}

void pattern_fill(void *data, size_t size, uint64_t seed)
{
	generate(data, size, seed, 0);
}

void check_pattern(const char *where, const void *data, size_t size,
		   uint64_t seed)
{
	compare(where, data, size, seed, 0);
}

static uint8_t *bytes_of(const struct ibv_sge *sge)
{
	return (uint8_t *)(uintptr_t)sge->addr;
}

static void check_blank(const char *where, const struct buffer *buffer,
			const uint8_t *from, const uint8_t *to)
{
	if (from == to ||
	    (*from == BLANK && !memcmp(from, from + 1, to - from - 1)))
		return;
	while (*from == BLANK)
		from++;
	fail_at(where, "a stray %#x, %td bytes from the buffer's start", *from,
		from - buffer->data);
}

void check_data(const char *where, const struct buffer *buffer, size_t size,
		uint64_t seed)
{
	const uint8_t *checked = buffer->mapping;
	size_t position = 0;

	check_between(where, "the size to check", size, 0, buffer->size);
	for (const struct ibv_sge *sge = buffer->sge; position < size; sge++) {
		size_t left = size - position;
		size_t part = left < sge->length ? left : sge->length;

		check_blank(where, buffer, checked, bytes_of(sge));
		compare(where, bytes_of(sge), part, seed, position);
		checked = bytes_of(sge) + part;
		position += part;
	}
	check_blank(where, buffer, checked,
		    buffer->mapping + buffer->mapping_size);
}

void buffer_fill(struct buffer *buffer, uint64_t seed)
{
	size_t position = 0;

	for (int i = 0; i < buffer->sge_count; i++) {
		generate(bytes_of(&buffer->sge[i]), buffer->sge[i].length, seed,
			 position);
		position += buffer->sge[i].length;
	}
}

void buffer_blank(struct buffer *buffer)
{
	memset(buffer->mapping, BLANK, buffer->mapping_size);
}

/* The size decides whether the holes include the first piece, or the last. */
static bool is_hole(struct layout layout, int piece)
{
	return layout.holes && layout.pieces > 1 &&
	       (piece + layout.size) % 3 == 0;
}

/* Up to twice a fair share, leaving a byte for each of the other @takers. */
static size_t share_of(size_t left, size_t takers)
{
	if (takers == 1)
		return left;
	if (left <= takers)
		return !!left;
	return 1 +
	       pattern_word(left, takers) % (2 * (left - takers) / takers + 1);
}

/* Returns the bytes from the first piece's start to the last one's end. */
static size_t cut_pieces(struct buffer *buffer, struct layout layout)
{
	size_t left = buffer->size, takers = 0;
	uint8_t *at = buffer->data;

	for (int i = 0; i < buffer->sge_count; i++)
		takers += !is_hole(layout, i);
	for (int i = 0; i < buffer->sge_count; i++) {
		size_t length = is_hole(layout, i) ? 0 :
						     share_of(left, takers--);

		buffer->sge[i].addr = (uintptr_t)at;
		buffer->sge[i].length = length;
		left -= length;
		at += length + GAP;
	}
	return at - GAP - buffer->data;
}

struct buffer *buffer_create(struct end *end, struct layout layout)
{
	size_t page = sysconf(_SC_PAGESIZE), span;
	int access = layout.access == NONE ? 0 : layout.access ?: USUAL_ACCESS;
	int pieces = layout.pieces ?: 1;
	struct buffer *buffer;

	buffer = expect_ptr(
		calloc(1, sizeof(*buffer) + pieces * sizeof(*buffer->sge)));
	buffer->size = layout.size;
	buffer->sge_count = pieces;
	buffer->mapping_size = 2 * page + layout.offset + layout.size +
			       pieces * GAP;
	buffer->mapping =
		mmap(NULL, buffer->mapping_size, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	expect(buffer->mapping != MAP_FAILED);
	buffer->data = buffer->mapping + page + layout.offset;
	buffer_blank(buffer);

	/* No device registers an empty region. */
	span = cut_pieces(buffer, layout) ?: 1;
	buffer->mr =
		expect_ptr(ibv_reg_mr(end->pd, buffer->data, span, access));
	for (int i = 0; i < pieces; i++)
		buffer->sge[i].lkey = buffer->mr->lkey;
	return buffer;
}

struct buffer *buffer_new(struct end *end, size_t size)
{
	return buffer_create(end, (struct layout){ .size = size });
}

struct buffer *buffer_with(struct end *end, size_t size, uint64_t seed)
{
	struct buffer *buffer = buffer_new(end, size);

	buffer_fill(buffer, seed);
	return buffer;
}

void buffer_free(struct buffer *buffer)
{
	if (buffer->mr)
		expect_ok(ibv_dereg_mr(buffer->mr));
	expect_ok(munmap(buffer->mapping, buffer->mapping_size));
	free(buffer);
}
