// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "mem/access.h"

#define WRITES (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE)

static bool is_local(u32 access)
{
	return access <= IB_ACCESS_LOCAL_WRITE;
}

static enum weft_denial judge(const struct weft_domain *domain,
			      const struct weft_region *region,
			      const struct weft_sge *span, u32 access)
{
	if (!region->valid || region->stag != span->lkey)
		return WEFT_DENIED_STAG;
	if (region->pd != domain->pd)
		return WEFT_DENIED_FOREIGN;
	if (weft_region_is_window(region) && is_local(access))
		return WEFT_DENIED_STAG;
	if (region->kind == WEFT_REGION_WINDOW_2 &&
	    region->bound_qp != domain->qp)
		return WEFT_DENIED_FOREIGN;
	if (access & ~region->access)
		return WEFT_DENIED_RIGHTS;
	if (span->addr + span->length - 1 < span->addr)
		return WEFT_DENIED_WRAP;
	if (!weft_extent_holds(&region->extent, span->addr, span->length))
		return WEFT_DENIED_BOUNDS;
	return WEFT_GRANTED;
}

static void leave(struct weft_region *region)
{
	read_unlock_bh(&region->gate);
	rcu_read_unlock();
}

/* If it grants the access, the caller is inside the gate until it leaves. */
static enum weft_denial enter(const struct weft_domain *domain,
			      const struct weft_sge *span, u32 access,
			      struct weft_region **region)
{
	enum weft_denial denial;

	rcu_read_lock();
	*region = weft_region_find(domain, span->lkey);
	if (!*region) {
		rcu_read_unlock();
		return WEFT_DENIED_STAG;
	}
	read_lock_bh(&(*region)->gate);
	denial = judge(domain, *region, span, access);
	if (denial)
		leave(*region);
	return denial;
}

/* Returns where @addr is, and cuts @length to what is contiguous from there. */
static void *locate(const struct weft_extent *extent, u64 addr, u32 *length)
{
	size_t page_size = 1UL << extent->page_shift;
	u64 offset = addr - extent->start + extent->first;
	void **page = extent->pages + (offset >> extent->page_shift);
	void *at = *page + (offset & (page_size - 1));
	size_t run = *page + page_size - at;

	while (run < *length && *++page == at + run)
		run += page_size;
	*length = min_t(size_t, *length, run);
	return at;
}

static void move(void *memory, void *buffer, u32 length, u32 access)
{
	if (access & WRITES)
		memcpy(memory, buffer, length);
	else
		memcpy(buffer, memory, length);
}

/*
 * Checks all of @span, which is not empty, and copies its first @length bytes
 * to or from @buffer.
 */
enum weft_denial weft_mem_copy(const struct weft_domain *domain,
			       const struct weft_sge *span, u32 access,
			       void *buffer, u32 length)
{
	struct weft_region *region;
	enum weft_denial denial;
	u32 run;

	/* With no DMA device, a kernel consumer's DMA addresses are virtual. */
	if (span->lkey == WEFT_STAG_LOCAL_DMA && domain->kernel &&
	    is_local(access)) {
		move((void *)(uintptr_t)span->addr, buffer, length, access);
		return WEFT_GRANTED;
	}

	denial = enter(domain, span, access, &region);
	if (denial)
		return denial;
	for (u32 done = 0; done < length; done += run) {
		void *memory;

		run = length - done;
		memory = locate(&region->extent, span->addr + done, &run);
		move(memory, buffer + done, run, access);
	}
	leave(region);
	return WEFT_GRANTED;
}

/* The list has at least @length bytes left. */
enum weft_denial weft_mem_copy_list(const struct weft_domain *domain,
				    struct weft_cursor *cursor, u32 access,
				    void *buffer, u32 length)
{
	while (length) {
		struct weft_sge span = *cursor->sge;
		enum weft_denial denial;
		u32 piece;

		span.addr += cursor->offset;
		span.length -= cursor->offset;
		if (!span.length) {
			cursor->sge++;
			cursor->offset = 0;
			continue;
		}
		piece = min(span.length, length);
		denial = weft_mem_copy(domain, &span, access, buffer, piece);
		if (denial)
			return denial;
		cursor->offset += piece;
		buffer += piece;
		length -= piece;
	}
	return WEFT_GRANTED;
}

/* A process that hammers the word must not hold this CPU for ever. */
static bool apply(const struct weft_atomic *atomic, atomic64_t *word,
		  u64 *original)
{
	s64 old;

	if (atomic->opcode == WEFT_ATOMIC_FETCH_ADD && !atomic->mask) {
		*original = atomic64_fetch_add(atomic->data, word);
		return true;
	}
	old = atomic64_read(word);
	for (int tries = 0; tries < 100000; tries++) {
		u64 new = weft_atomic_apply(atomic, old);

		if (new == old || atomic64_try_cmpxchg(word, &old, new)) {
			*original = old;
			return true;
		}
	}
	return false;
}

/* CPU atomics, so that the word's local users lose no update either. */
enum weft_denial weft_mem_atomic(const struct weft_domain *domain,
				 const struct weft_atomic *atomic,
				 u64 *original)
{
	struct weft_sge span = { atomic->offset, sizeof(u64), atomic->stag };
	struct weft_region *region;
	enum weft_denial denial;
	void *word;

	denial = enter(domain, &span, IB_ACCESS_REMOTE_ATOMIC, &region);
	if (denial)
		return denial;
	word = locate(&region->extent, span.addr, &span.length);
	/* A zero-based region can make an aligned offset an unaligned word. */
	if (!IS_ALIGNED((uintptr_t)word, sizeof(u64)) ||
	    !apply(atomic, word, original))
		denial = WEFT_DENIED_OPERATION;
	leave(region);
	return denial;
}
