// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/local_lock.h>

#include "conn/stage.h"

/* One chunk fills one GSO packet. */
#define CHUNK_SIZE SZ_64K
#define MIN_ROOM SZ_2K
#define SPARE_CHUNKS 32

/*
 * Stages belong to CPUs, so an idle connection holds no pages. Used chunks
 * are kept, because a fresh one has to be allocated and, on most kernels,
 * cleared, which costs as much as filling it.
 */
struct weft_stage {
	/* Not a mutex, whose holder may be a task that gets no CPU for long. */
	local_lock_t lock;
	struct page *chunk;
	u32 used;
	/* Oldest first. */
	struct page *spares[SPARE_CHUNKS];
	u32 first_spare;
	u32 spare_count;
};

static DEFINE_PER_CPU(struct weft_stage, stages) = {
	.lock = INIT_LOCAL_LOCK(lock),
};

static struct page *alloc_chunk(void)
{
	const gfp_t hopeful = __GFP_COMP | __GFP_NOWARN | __GFP_NOMEMALLOC |
			      GFP_NOWAIT;

	for (int order = get_order(CHUNK_SIZE); order; order--) {
		struct page *page = alloc_pages(hopeful, order);

		if (page)
			return page;
	}
	return alloc_page(GFP_NOIO);
}

static struct page *pop_spare(struct weft_stage *stage)
{
	stage->spare_count--;
	return stage->spares[stage->first_spare++ % SPARE_CHUNKS];
}

static void push_spare(struct weft_stage *stage, struct page *chunk)
{
	if (stage->spare_count == SPARE_CHUNKS)
		put_page(pop_spare(stage));
	stage->spares[(stage->first_spare + stage->spare_count++) %
		      SPARE_CHUNKS] = chunk;
}

/* An ACK proves nothing: a clone or a local peer may still hold the page. */
static bool only_ours(struct page *chunk)
{
	if (page_ref_count(chunk) != 1)
		return false;
	/* Pairs with the last put_page(), which follows its holder's reads. */
	smp_mb();
	return true;
}

static struct page *reuse_chunk(struct weft_stage *stage)
{
	/* Two tries, so that one slow connection does not block the line. */
	for (u32 tries = min(stage->spare_count, 2U); tries; tries--) {
		struct page *chunk = pop_spare(stage);

		if (page_size(chunk) < CHUNK_SIZE)
			put_page(chunk);
		else if (!only_ours(chunk))
			push_spare(stage, chunk);
		else
			return chunk;
	}
	return NULL;
}

static bool has_room(const struct weft_stage *stage)
{
	return stage->chunk &&
	       page_size(stage->chunk) - stage->used >= MIN_ROOM;
}

static void change_chunk(struct weft_stage *stage, struct page *chunk)
{
	if (stage->chunk)
		push_spare(stage, stage->chunk);
	stage->chunk = chunk;
	stage->used = 0;
}

/* Returns this CPU's stage, locked, or NULL if that needs a new chunk first. */
static struct weft_stage *lock_with_room(void)
{
	struct weft_stage *stage;

	local_lock(&stages.lock);
	stage = this_cpu_ptr(&stages);
	if (has_room(stage))
		return stage;
	change_chunk(stage, NULL);
	stage->chunk = reuse_chunk(stage);
	if (stage->chunk)
		return stage;
	local_unlock(&stages.lock);
	return NULL;
}

/* The caller must not sleep until it leaves. Returns NULL if there is no memory. */
struct weft_stage *weft_stage_enter(u8 **buffer, u32 *size)
{
	struct weft_stage *stage = lock_with_room();

	if (!stage) {
		struct page *chunk = alloc_chunk();

		if (!chunk)
			return NULL;
		local_lock(&stages.lock);
		stage = this_cpu_ptr(&stages);
		change_chunk(stage, chunk);
	}
	*buffer = page_address(stage->chunk) + stage->used;
	*size = min_t(size_t, page_size(stage->chunk) - stage->used,
		      CHUNK_SIZE);
	return stage;
}

void weft_stage_leave(struct weft_stage *stage, u32 used,
		      struct weft_batch *batch)
{
	batch->length = used;
	if (used) {
		get_page(stage->chunk);
		batch->page = stage->chunk;
		batch->offset = stage->used;
		stage->used += used;
	}
	local_unlock(&stages.lock);
}

void weft_stages_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct weft_stage *stage = per_cpu_ptr(&stages, cpu);

		if (stage->chunk)
			put_page(stage->chunk);
		while (stage->spare_count)
			put_page(pop_spare(stage));
	}
}
