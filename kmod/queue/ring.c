// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Pins, allocates, resizes and frees the rings of send, receive and completion
 * queues. verbs/ and the other files of queue/ call it.
 */
#include <linux/vmalloc.h>

#include "queue/ring.h"

#define MAX_LOCKED_COPIES 4096

static void lay_out(struct weft_ring *ring, void *memory, u32 slots, u32 stride)
{
	ring->header = memory;
	ring->entries = ring->header + 1;
	ring->slots = slots;
	ring->stride = stride;
}

static size_t ring_size(u32 slots, u32 stride)
{
	return sizeof(struct weft_ring_header) + (size_t)slots * stride;
}

int weft_ring_pin(struct weft_ring *ring, const struct weft_ring_desc *desc)
{
	struct weft_pin *pin = weft_pin(desc->addr,
					ring_size(desc->slots, desc->stride));
	void *memory;

	if (IS_ERR(pin))
		return PTR_ERR(pin);
	memory = pin->count == 1 ?
			 page_address(pin->pages[0]) :
			 vmap(pin->pages, pin->count, VM_MAP, PAGE_KERNEL);
	if (!memory) {
		weft_unpin(pin);
		return -ENOMEM;
	}
	ring->pin = pin;
	lay_out(ring, memory + offset_in_page(desc->addr), desc->slots,
		desc->stride);
	return 0;
}

int weft_ring_alloc(struct weft_ring *ring, u32 depth, u32 stride)
{
	u32 slots = roundup_pow_of_two(max(depth, 1U));
	void *memory = kvzalloc(ring_size(slots, stride), GFP_KERNEL);

	if (!memory)
		return -ENOMEM;
	ring->pin = NULL;
	lay_out(ring, memory, slots, stride);
	return 0;
}

static void copy_entry(struct weft_ring *to, const struct weft_ring *from,
		       u32 index)
{
	memcpy(weft_ring_entry(to, index), weft_ring_entry(from, index),
	       from->stride);
}

static bool both_hold(const struct weft_ring *one,
		      const struct weft_ring *other, u32 count)
{
	return count <= min(one->slots, other->slots);
}

/*
 * The first step of a resize: copies the entries from @tail to @head with no
 * lock held, so the ring may go on filling.
 */
int weft_ring_prefill(struct weft_ring *other, const struct weft_ring *ring,
		      u32 tail, u32 head)
{
	if (!both_hold(ring, other, head - tail))
		return -EINVAL;
	for (; tail != head; tail++) {
		copy_entry(other, ring, tail);
		cond_resched();
	}
	return 0;
}

/*
 * The second step, under the queue's lock: copies the entries that came after
 * @prefilled, and swaps the two rings.
 */
int weft_ring_replace(struct weft_ring *ring, struct weft_ring *other, u32 tail,
		      u32 prefilled, u32 head)
{
	if (!both_hold(ring, other, head - tail))
		return -EINVAL;
	if (head - prefilled > MAX_LOCKED_COPIES)
		return -EBUSY;
	for (; prefilled != head; prefilled++)
		copy_entry(other, ring, prefilled);
	*other->header = *ring->header;
	swap(*ring, *other);
	return 0;
}

void weft_ring_free(struct weft_ring *ring)
{
	if (!ring->pin) {
		kvfree(ring->header);
		return;
	}
	weft_ring_set_status(ring, WEFT_RING_DEAD);
	if (ring->pin->count > 1)
		vunmap((void *)ring->header - offset_in_page(ring->header));
	weft_unpin(ring->pin);
}
