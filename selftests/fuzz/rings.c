// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Whatever a process writes in its rings, what passes the checks is safe. */
#include "fuzz.h"
#include "proto/entry.h"

#define SGE sizeof(struct weft_sge)

static void check_desc(struct source *source)
{
	const u32 least = sizeof(struct weft_send_entry);
	struct weft_ring_desc desc;

	draw_bytes(source, &desc, sizeof(desc));
	assert(weft_ring_desc_valid(&desc, WEFT_MAX_QP_WR, least,
				    WEFT_MAX_SEND_STRIDE) ==
	       (!(desc.addr & (WEFT_RING_ALIGN - 1)) &&
		__builtin_popcount(desc.slots) == 1 &&
		desc.slots <= WEFT_MAX_QP_WR && desc.stride >= least &&
		desc.stride <= WEFT_MAX_SEND_STRIDE && !(desc.stride % SGE)));
}

/* Against indices that do not wrap. */
static void check_head(struct source *source)
{
	u32 slots = 1 << draw(source, 1) % 16;
	u64 tail = draw(source, 4);
	u64 next = tail + draw(source, 2) % (slots + 1);
	u64 head = tail + draw(source, 4);

	assert(weft_head_plausible(head, next, tail, slots) ==
	       (head >= next && head <= tail + slots));
}

static u64 sum(const struct weft_sge *sge, u32 count)
{
	u64 total = 0;

	for (u32 i = 0; i < count; i++)
		total += sge[i].length;
	return total;
}

static void check_good_send(const struct weft_send_entry *copy,
			    const struct weft_send_entry *shared, bool kernel,
			    u32 length)
{
	bool is_inline = copy->flags & WEFT_SEND_INLINE;

	assert(copy->opcode < (kernel ? WEFT_WR_KERNEL_END : WEFT_WR_USER_END));
	assert(copy->flags < 2 * WEFT_SEND_INLINE && !copy->reserved);
	assert(!memcmp(copy->sge, shared->sge,
		       copy->count * (is_inline ? 1 : SGE)));
	assert(length ==
	       (is_inline ? copy->count : sum(copy->sge, copy->count)));
	assert(length <= WEFT_MAX_MESSAGE);
	assert(!is_inline || weft_send_has_payload(copy));
	assert(!weft_send_is_atomic(copy) || length == sizeof(u64));
	assert(copy->opcode != WEFT_WR_READ_INV || copy->count);
}

static void check_send(struct source *source)
{
	u32 stride = sizeof(struct weft_send_entry) +
		     draw(source, 1) % (WEFT_MAX_SGE + 1) * SGE;
	bool kernel = draw(source, 1) & 1;
	struct weft_send_entry *shared = draw_block(source, stride);
	struct weft_send_entry *copy = malloc(stride);
	u32 length = ~0U;

	if (weft_send_copy(copy, shared, stride, kernel, &length))
		assert(!length);
	else
		check_good_send(copy, shared, kernel, length);
	assert(!memcmp(copy, shared, sizeof(*copy)));
	free(shared);
	free(copy);
}

static void check_recv(struct source *source)
{
	u32 sges = draw(source, 1) % (WEFT_MAX_SGE + 1);
	u32 stride = sizeof(struct weft_recv_entry) + sges * SGE;
	struct weft_recv_entry *shared = draw_block(source, stride);
	struct weft_recv_entry *copy = malloc(stride);
	u32 length = ~0U;
	bool good = !weft_recv_copy(copy, shared, stride, &length);
	u32 count = good ? shared->count : 0;
	u64 total;

	assert(good == (shared->count <= sges));
	assert(!memcmp(copy, shared, sizeof(*copy) + count * SGE));
	total = sum(shared->sge, count);
	assert(length == (total > WEFT_MAX_MESSAGE ? WEFT_MAX_MESSAGE : total));
	free(shared);
	free(copy);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static void (*const checks[])(struct source *source) = {
		check_desc, check_head, check_send, check_recv
	};
	struct source source = { data, size };

	checks[draw(&source, 1) % ARRAY_SIZE(checks)](&source);
	return 0;
}
