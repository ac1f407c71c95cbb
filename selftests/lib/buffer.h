/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Registered memory that shows where every byte went. A buffer is a list of
 * SGEs with guard bytes before, between and after them, and starts out blank.
 * A seed names an endless pattern, which runs on from one SGE into the next.
 */
#ifndef SELFTESTS_BUFFER_H
#define SELFTESTS_BUFFER_H

#include "pair.h"

struct layout {
	size_t size;
	size_t offset; /* of the first byte, from the start of a page */
	int pieces; /* 1; more are uneven, and empty only if bytes run out */
	bool holes; /* every third piece is empty (which crashes a siw sender) */
	int access; /* local write, and remote read and write */
};

struct buffer {
	uint8_t *data; /* the first SGE's bytes */
	size_t size; /* of all SGEs together */
	struct ibv_mr *mr; /* from the first SGE to the last, and no further */
	uint8_t *mapping;
	size_t mapping_size;
	int sge_count;
	struct ibv_sge sge[];
};

struct buffer *buffer_create(struct end *end, struct layout layout);
/* In one piece: blank, or holding a pattern. */
struct buffer *buffer_new(struct end *end, size_t size);
struct buffer *buffer_with(struct end *end, size_t size, uint64_t seed);
void buffer_free(struct buffer *buffer);

void buffer_fill(struct buffer *buffer, uint64_t seed);
void buffer_blank(struct buffer *buffer);
void pattern_fill(void *data, size_t size, uint64_t seed);

/* The first @size bytes are the pattern. The rest, and the guards, are blank. */
#define expect_data(buffer, size, seed) check_data(HERE, buffer, size, seed)
#define expect_blank(buffer) check_data(HERE, buffer, 0, 0)
#define expect_pattern(data, size, seed) check_pattern(HERE, data, size, seed)

void check_data(const char *where, const struct buffer *buffer, size_t size,
		uint64_t seed);
void check_pattern(const char *where, const void *data, size_t size,
		   uint64_t seed);

#endif /* SELFTESTS_BUFFER_H */
