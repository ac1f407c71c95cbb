// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The memory of the rings. */
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ring.h"

/* Bounded, in case the doorbell has failed for another cause. */
#define DYING_MS 10000

#define STRIDE_ALIGN 16

static size_t ring_size(const struct weft_ring *ring)
{
	size_t entries = ((size_t)ring->mask + 1) * ring->stride;

	return sizeof(*ring->header) + ALIGN(entries, WEFT_RING_ALIGN);
}

static size_t mapping_size(const struct weft_ring *first,
			   const struct weft_ring *second)
{
	return ring_size(first) + (second ? ring_size(second) : 0);
}

struct weft_ring weft_ring_shape(uint32_t depth, size_t size)
{
	struct weft_ring ring = { .stride = ALIGN(size, STRIDE_ALIGN) };

	while (ring.mask + 1 < depth)
		ring.mask = ring.mask * 2 + 1;
	return ring;
}

/*
 * Whole pages, so that pinning touches nothing else. The kernel would never look
 * at a forked child's copy of them, so the child gets zeroes instead, by which
 * weft_ring_failure() knows it.
 */
int weft_ring_map(struct weft_ring *first, struct weft_ring *second)
{
	size_t size = mapping_size(first, second);
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return ENOMEM;
	if (madvise(memory, size, MADV_WIPEONFORK)) {
		munmap(memory, size);
		return ENOMEM;
	}
	first->header = (void *)memory;
	first->header->provider = true;
	if (second) {
		second->header = (void *)(memory + ring_size(first));
		second->header->provider = true;
	}
	return 0;
}

void weft_ring_unmap(struct weft_ring *first, struct weft_ring *second)
{
	if (first->header)
		munmap(first->header, mapping_size(first, second));
}

/* Programs print the error number at best, which cannot name this cause. */
int weft_ring_refuse_child(void)
{
	static pid_t told;
	pid_t self = getpid();

	if (__atomic_exchange_n(&told, self, __ATOMIC_RELAXED) != self)
		fputs("weft: a queue cannot be used after fork() or daemon(), except by the process that created it\n",
		      stderr);
	return ESTALE;
}

struct weft_ring_desc weft_ring_describe(const struct weft_ring *ring)
{
	return (struct weft_ring_desc){
		.addr = (uintptr_t)ring->header,
		.slots = ring->mask + 1,
		.stride = ring->stride,
	};
}

void weft_ring_replace(struct weft_ring *ring, struct weft_ring *resized,
		       int err)
{
	weft_ring_unmap(err ? resized : ring, NULL);
	if (!err)
		*ring = *resized;
}

bool weft_ring_abandoned(const struct weft_ring *ring, uint32_t head)
{
	if (errno != ENOENT)
		return false;
	for (int ms = 0;
	     ms < DYING_MS && !(weft_ring_status(ring) & WEFT_RING_DEAD); ms++)
		usleep(1000);
	return (int32_t)(head - load_acquire(&ring->header->tail)) > 0;
}
