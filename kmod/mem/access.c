// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Every access to registered memory: checks a key, its rights and its bounds,
 * and copies under the region's lock. The transmitter and the receiver in
 * rdmap/ call it.
 */
#include "mem/access.h"

#include "mem/copy.h"

#define WRITES (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE)

/*
 * A compare-and-swap loop gives up after this many tries, so that a process
 * that keeps writing the word cannot hold a CPU for ever.
 */
#define MAX_ATOMIC_TRIES 100000

static bool is_local(u32 access)
{
	return access <= IB_ACCESS_LOCAL_WRITE;
}

static __always_inline enum weft_denial
check_access(const struct weft_domain *domain, const struct weft_region *region,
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

/*
 * Returns the region for @stag, or NULL, under RCU. It reuses the last lookup's
 * result if no region has been removed since. That is safe because a region is
 * freed only a grace period after its removal has been counted.
 */
static __always_inline struct weft_region *
find_cached(struct weft_mem_context *context, u32 stag)
{
	u64 removals =
		atomic64_read_acquire(&context->domain.regions->removals);

	if (unlikely(!context->region || context->removals != removals ||
		     context->index != weft_stag_index(stag))) {
		context->region = weft_region_find(&context->domain, stag);
		context->removals = removals;
		context->index = weft_stag_index(stag);
	}
	return context->region;
}

static __always_inline void read_lock_region(struct weft_region *region)
	__acquires(&region->lock)
{
	if (unlikely(READ_ONCE(region->writer_waits)))
		weft_region_wait_for_writers(region);
	read_lock(&region->lock);
}

/*
 * Returns the kernel address of @addr, and shortens @length to the bytes that
 * are contiguous from there.
 */
static __always_inline void *locate(const struct weft_extent *extent, u64 addr,
				    u32 *length)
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

/*
 * Lets @context's long copies advance @crc, if this CPU can do both in one pass.
 * Their buffers then have to lie in the frame that @crc is for, from crc->next on.
 */
void weft_mem_sum_into(struct weft_mem_context *context, struct weft_crc *crc)
{
	context->crc = weft_can_copy_crc() ? crc : NULL;
}

/* @crc is NULL unless the caller holds the vector registers. */
static __always_inline void move(void *memory, void *buffer, u32 length,
				 u32 access, struct weft_crc *crc)
{
	if (crc && length >= WEFT_COPY_CRC_MIN)
		weft_copy_crc(crc, memory, buffer, length, access & WRITES);
	else if (access & WRITES)
		weft_copy(memory, buffer, length);
	else
		weft_copy(buffer, memory, length);
}

static __always_inline void move_extent(const struct weft_extent *extent,
					u64 addr, void *buffer, u32 length,
					u32 access, struct weft_crc *crc)
{
	u32 run;

	for (u32 done = 0; done < length; done += run) {
		void *memory;

		run = length - done;
		memory = locate(extent, addr + done, &run);
		move(memory, buffer + done, run, access, crc);
	}
}

/* Takes the vector registers, if they are free and would serve a copy of @length. */
static __always_inline bool begin_summing(struct weft_mem_context *context,
					  u32 length)
{
	return length >= WEFT_COPY_CRC_MIN && context->crc &&
	       weft_copy_crc_begin();
}

/*
 * weft has no DMA device, so the DMA addresses that a kernel consumer gets from
 * the core are kernel virtual addresses.
 */
static __always_inline bool
is_kernel_address(const struct weft_mem_context *context,
		  const struct weft_sge *span, u32 access)
{
	return span->lkey == WEFT_STAG_LOCAL_DMA && context->domain.kernel &&
	       is_local(access);
}

/* With no @extent, @addr is a kernel address. */
static __always_inline void move_any(const struct weft_extent *extent, u64 addr,
				     void *buffer, u32 length, u32 access,
				     struct weft_crc *crc)
{
	if (extent)
		move_extent(extent, addr, buffer, length, access, crc);
	else
		move((void *)(uintptr_t)addr, buffer, length, access, crc);
}

/* It is out of line, so that a short copy does not pay for its registers. */
static noinline void move_summing(struct weft_mem_context *context,
				  const struct weft_extent *extent, u64 addr,
				  void *buffer, u32 length, u32 access)
{
	bool summing = begin_summing(context, length);

	move_any(extent, addr, buffer, length, access,
		 summing ? context->crc : NULL);
	if (summing)
		weft_copy_crc_end();
}

static __always_inline void move_payload(struct weft_mem_context *context,
					 const struct weft_extent *extent,
					 u64 addr, void *buffer, u32 length,
					 u32 access)
{
	if (length >= WEFT_COPY_CRC_MIN && context->crc)
		move_summing(context, extent, addr, buffer, length, access);
	else
		move_any(extent, addr, buffer, length, access, NULL);
}

static __always_inline enum weft_denial
copy_span(struct weft_mem_context *context, const struct weft_sge *span,
	  u32 access, void *buffer, u32 length)
{
	enum weft_denial denial = WEFT_DENIED_STAG;
	struct weft_region *region;

	if (is_kernel_address(context, span, access)) {
		move_payload(context, NULL, span->addr, buffer, length, access);
		return WEFT_GRANTED;
	}

	rcu_read_lock_bh();
	region = find_cached(context, span->lkey);
	if (region) {
		read_lock_region(region);
		denial = check_access(&context->domain, region, span, access);
		if (!denial)
			move_payload(context, &region->extent, span->addr,
				     buffer, length, access);
		read_unlock(&region->lock);
	}
	rcu_read_unlock_bh();
	return denial;
}

/*
 * Checks all of @span, which is not empty, and copies its first @length bytes
 * to or from @buffer.
 */
enum weft_denial weft_mem_copy(struct weft_mem_context *context,
			       const struct weft_sge *span, u32 access,
			       void *buffer, u32 length)
{
	return copy_span(context, span, access, buffer, length);
}

/*
 * Copies @length bytes to or from the scatter/gather list at @cursor, and
 * advances it. The caller has checked that the list has that many left.
 */
enum weft_denial weft_mem_copy_list(struct weft_mem_context *context,
				    struct weft_cursor *cursor, u32 access,
				    void *buffer, u32 length)
{
	while (length) {
		struct weft_sge span = weft_cursor_span(cursor);
		enum weft_denial denial;
		u32 piece;

		if (!span.length) {
			cursor->sge++;
			cursor->offset = 0;
			continue;
		}
		piece = min(span.length, length);
		denial = copy_span(context, &span, access, buffer, piece);
		if (denial)
			return denial;
		cursor->offset += piece;
		buffer += piece;
		length -= piece;
	}
	return WEFT_GRANTED;
}

/* Returns how many frames are done, which is all but for a bad CRC. */
static u32 move_series(struct weft_mem_context *context,
		       const struct weft_extent *extent, u64 addr, u32 access,
		       const struct weft_series *series)
{
	bool summing = begin_summing(context, series->payload_length);
	u8 *frame = series->first;
	u32 done;

	for (done = 0; done < series->count; done++) {
		struct weft_crc sum = { ~0U, frame };

		move_any(extent, addr, frame + series->payload_offset,
			 series->payload_length, access, summing ? &sum : NULL);
		if (!weft_series_end_frame(series, frame, &sum,
					   access & WRITES))
			break;
		frame += series->frame_length;
		addr += series->payload_length;
	}
	if (summing)
		weft_copy_crc_end();
	return done;
}

/*
 * Copies the payloads of @series to or from the start of @span, which is at least
 * as long, and checks or writes their CRCs. Shortens @series to the frames that
 * are done, and returns false if there are none. The caller then goes on a frame at
 * a time, and so finds out what is wrong.
 */
bool weft_mem_copy_series(struct weft_mem_context *context,
			  const struct weft_sge *span, u32 access,
			  struct weft_series *series)
{
	struct weft_region *region;
	u32 done = 0;

	if (is_kernel_address(context, span, access)) {
		series->count = move_series(context, NULL, span->addr, access,
					    series);
		return series->count;
	}

	rcu_read_lock_bh();
	region = find_cached(context, span->lkey);
	if (region) {
		read_lock_region(region);
		if (!check_access(&context->domain, region, span, access))
			done = move_series(context, &region->extent, span->addr,
					   access, series);
		read_unlock(&region->lock);
	}
	rcu_read_unlock_bh();
	series->count = done;
	return done;
}

/*
 * Stores the last bytes of a Write. The longest aligned word that ends it is
 * stored last, and in one store, so a program that polls it never sees half of
 * it.
 */
static void store_tail(const struct weft_extent *extent,
		       const struct weft_sge *span, u8 *bytes)
{
	union {
		u64 word;
		u32 half;
		u16 quarter;
		u8 byte;
	} last;
	u32 size = 1;
	void *end = locate(extent, span->addr + span->length - 1, &size) + 1;

	if (likely(span->length == sizeof(u64) &&
		   IS_ALIGNED((uintptr_t)end, sizeof(u64)))) {
		memcpy(&last, bytes, sizeof(u64));
		/* Pairs with the program's barrier after it has seen that word. */
		smp_wmb();
		WRITE_ONCE(((u64 *)end)[-1], last.word);
		return;
	}
	while (size * 2 <= span->length && IS_ALIGNED((uintptr_t)end, size * 2))
		size *= 2;
	memcpy(&last, bytes + span->length - size, size);
	move_extent(extent, span->addr, bytes, span->length - size,
		    IB_ACCESS_REMOTE_WRITE, NULL);
	/* Pairs with the program's barrier, as above. */
	smp_wmb();
	if (size == sizeof(u32))
		WRITE_ONCE(((u32 *)end)[-1], last.half);
	else if (size == sizeof(u16))
		WRITE_ONCE(((u16 *)end)[-1], last.quarter);
	else
		WRITE_ONCE(((u8 *)end)[-1], last.byte);
}

/* Places the end of a Write, which is @span, of one to WEFT_WORD bytes. */
enum weft_denial weft_mem_finish_write(struct weft_mem_context *context,
				       const struct weft_sge *span, u8 *bytes)
{
	enum weft_denial denial = WEFT_DENIED_STAG;
	struct weft_region *region;

	rcu_read_lock_bh();
	region = find_cached(context, span->lkey);
	if (region) {
		read_lock_region(region);
		denial = check_access(&context->domain, region, span,
				      IB_ACCESS_REMOTE_WRITE);
		if (!denial)
			store_tail(&region->extent, span, bytes);
		read_unlock(&region->lock);
	}
	rcu_read_unlock_bh();
	return denial;
}

/*
 * Carries out a peer's atomic with the CPU's atomic instructions, so that it is
 * atomic against local programs too. Returns false if it cannot.
 */
static bool apply(const struct weft_extent *extent,
		  const struct weft_atomic *atomic, u64 *original)
{
	u32 length = sizeof(u64);
	atomic64_t *word = locate(extent, atomic->offset, &length);
	s64 old;

	/* A zero-based region can make an aligned offset an unaligned word. */
	if (!IS_ALIGNED((uintptr_t)word, sizeof(u64)))
		return false;
	if (atomic->opcode == WEFT_ATOMIC_FETCH_ADD && !atomic->mask) {
		*original = atomic64_fetch_add(atomic->data, word);
		return true;
	}
	old = atomic64_read(word);
	for (int tries = 0; tries < MAX_ATOMIC_TRIES; tries++) {
		u64 new = weft_atomic_apply(atomic, old);

		if (new == old || atomic64_try_cmpxchg(word, &old, new)) {
			*original = old;
			return true;
		}
	}
	return false;
}

enum weft_denial weft_mem_atomic(struct weft_mem_context *context,
				 const struct weft_atomic *atomic,
				 u64 *original)
{
	struct weft_sge span = { atomic->offset, sizeof(u64), atomic->stag };
	enum weft_denial denial = WEFT_DENIED_STAG;
	struct weft_region *region;

	rcu_read_lock_bh();
	region = find_cached(context, span.lkey);
	if (region) {
		read_lock_region(region);
		denial = check_access(&context->domain, region, &span,
				      IB_ACCESS_REMOTE_ATOMIC);
		if (!denial && !apply(&region->extent, atomic, original))
			denial = WEFT_DENIED_OPERATION;
		read_unlock(&region->lock);
	}
	rcu_read_unlock_bh();
	return denial;
}
