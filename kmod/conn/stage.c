// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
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
	/* A task may move to another CPU, or be preempted, while it frames. */
	struct mutex mutex;
	struct page *chunk;
	u32 used;
	/* Oldest first. */
	struct page *spares[SPARE_CHUNKS];
	u32 first_spare;
	u32 spare_count;
};

static struct weft_stage __percpu *stages;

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

static bool make_room(struct weft_stage *stage)
{
	struct page *chunk = stage->chunk;

	if (chunk && page_size(chunk) - stage->used >= MIN_ROOM)
		return true;
	if (chunk)
		push_spare(stage, chunk);
	stage->chunk = reuse_chunk(stage) ?: alloc_chunk();
	stage->used = 0;
	return stage->chunk;
}

/* Returns NULL if there is no memory. */
struct weft_stage *weft_stage_enter(u8 **buffer, u32 *size)
{
	struct weft_stage *stage = raw_cpu_ptr(stages);

	mutex_lock(&stage->mutex);
	if (!make_room(stage)) {
		mutex_unlock(&stage->mutex);
		return NULL;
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
	mutex_unlock(&stage->mutex);
}

int weft_stages_init(void)
{
	int cpu;

	stages = alloc_percpu(struct weft_stage);
	if (!stages)
		return -ENOMEM;
	for_each_possible_cpu(cpu)
		mutex_init(&per_cpu_ptr(stages, cpu)->mutex);
	return 0;
}

void weft_stages_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct weft_stage *stage = per_cpu_ptr(stages, cpu);

		if (stage->chunk)
			put_page(stage->chunk);
		while (stage->spare_count)
			put_page(pop_spare(stage));
	}
	free_percpu(stages);
}
