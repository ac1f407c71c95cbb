// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The per-CPU transmit buffers. transmit.c and conn/handshake.c build frames in
 * them, and TCP then sends from the same pages.
 */
#include <linux/irqflags.h>
#include <linux/local_lock.h>
#include <linux/mm.h>
#include <linux/sizes.h>

#include "rdmap/txbuf.h"

/* One chunk fills one GSO packet. */
#define CHUNK_SIZE SZ_64K
#define MIN_ROOM SZ_2K
#define SPARE_CHUNKS 32

/*
 * Transmit buffers belong to CPUs, so an idle connection holds no pages. Used
 * chunks are kept for reuse, because a fresh one has to be allocated and, on
 * most kernels, cleared, which costs as much as filling it.
 */
struct weft_txbuf {
	/*
	 * A local lock disables preemption. With a mutex, a task of low
	 * priority could hold up every other sender on its CPU.
	 */
	local_lock_t lock;
	struct page *chunk;
	u32 used;
	/* Full chunks that TCP may still hold, oldest first. */
	struct page *spares[SPARE_CHUNKS];
	u32 first_spare;
	u32 spare_count;
};

static DEFINE_PER_CPU(struct weft_txbuf, txbufs) = {
	.lock = INIT_LOCAL_LOCK(lock),
};

static struct page *alloc_chunk(void)
{
	const gfp_t opportunistic = __GFP_COMP | __GFP_NOWARN |
				    __GFP_NOMEMALLOC | GFP_NOWAIT;

	for (int order = get_order(CHUNK_SIZE); order; order--) {
		struct page *page = alloc_pages(opportunistic, order);

		if (page)
			return page;
	}
	return alloc_page(GFP_NOIO);
}

static struct page *pop_spare(struct weft_txbuf *txbuf)
{
	txbuf->spare_count--;
	return txbuf->spares[txbuf->first_spare++ % SPARE_CHUNKS];
}

static void push_spare(struct weft_txbuf *txbuf, struct page *chunk)
{
	if (txbuf->spare_count == SPARE_CHUNKS)
		put_page(pop_spare(txbuf));
	txbuf->spares[(txbuf->first_spare + txbuf->spare_count++) %
		      SPARE_CHUNKS] = chunk;
}

/*
 * Has TCP finished with @chunk? Only the reference count can tell: after the
 * peer's ACK, a cloned skb or a receiver on this host may still hold the page.
 */
static bool only_ours(struct page *chunk)
{
	if (page_ref_count(chunk) != 1)
		return false;
	/* Pairs with the last put_page(), which follows its holder's reads. */
	smp_mb();
	return true;
}

static struct page *reuse_chunk(struct weft_txbuf *txbuf)
{
	/*
	 * Try two chunks, so that one that a slow connection holds does not
	 * block the rest.
	 */
	for (u32 tries = min(txbuf->spare_count, 2U); tries; tries--) {
		struct page *chunk = pop_spare(txbuf);

		if (page_size(chunk) < CHUNK_SIZE)
			put_page(chunk);
		else if (!only_ours(chunk))
			push_spare(txbuf, chunk);
		else
			return chunk;
	}
	return NULL;
}

static bool has_room(const struct weft_txbuf *txbuf)
{
	return txbuf->chunk &&
	       page_size(txbuf->chunk) - txbuf->used >= MIN_ROOM;
}

static void change_chunk(struct weft_txbuf *txbuf, struct page *chunk)
{
	if (txbuf->chunk)
		push_spare(txbuf, txbuf->chunk);
	txbuf->chunk = chunk;
	txbuf->used = 0;
}

/* Returns this CPU's buffer, locked, or NULL if it needs a new chunk first. */
static struct weft_txbuf *lock_with_room(void)
{
	struct weft_txbuf *txbuf;

	local_lock(&txbufs.lock);
	txbuf = this_cpu_ptr(&txbufs);
	if (has_room(txbuf))
		return txbuf;
	change_chunk(txbuf, NULL);
	txbuf->chunk = reuse_chunk(txbuf);
	if (txbuf->chunk)
		return txbuf;
	local_unlock(&txbufs.lock);
	return NULL;
}

/*
 * Locks this CPU's buffer, and gives its free space in @buffer and @size. The
 * caller must not sleep until weft_txbuf_end(). Returns NULL if there is no
 * memory.
 */
struct weft_txbuf *weft_txbuf_begin(u8 **buffer, u32 *size)
{
	struct weft_txbuf *txbuf = lock_with_room();

	if (!txbuf) {
		struct page *chunk = alloc_chunk();

		if (!chunk)
			return NULL;
		local_lock(&txbufs.lock);
		txbuf = this_cpu_ptr(&txbufs);
		change_chunk(txbuf, chunk);
	}
	*buffer = page_address(txbuf->chunk) + txbuf->used;
	*size = min_t(size_t, page_size(txbuf->chunk) - txbuf->used,
		      CHUNK_SIZE);
	return txbuf;
}

/* Unlocks the buffer, and describes the @used bytes in @batch. */
void weft_txbuf_end(struct weft_txbuf *txbuf, u32 used,
		    struct weft_batch *batch)
{
	batch->length = used;
	if (used) {
		get_page(txbuf->chunk);
		batch->page = txbuf->chunk;
		batch->offset = txbuf->used;
		txbuf->used += used;
	}
	local_unlock(&txbufs.lock);
}

void weft_txbufs_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct weft_txbuf *txbuf = per_cpu_ptr(&txbufs, cpu);

		if (txbuf->chunk)
			put_page(txbuf->chunk);
		while (txbuf->spare_count)
			put_page(pop_spare(txbuf));
	}
}
