// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The memory of the rings. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rdma_core.h"
#include "ring.h"

/* Bounded, since a forked child's copy of a ring would never die. */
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

/* Whole pages, so that pinning and fork protection touch nothing else. */
int weft_ring_map(struct weft_ring *first, struct weft_ring *second)
{
	size_t size = mapping_size(first, second);
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return ENOMEM;
	if (ibv_dontfork_range(memory, size)) {
		munmap(memory, size);
		return ENOMEM;
	}
	first->header = (void *)memory;
	if (second)
		second->header = (void *)(memory + ring_size(first));
	return 0;
}

void weft_ring_unmap(struct weft_ring *first, struct weft_ring *second)
{
	size_t size = mapping_size(first, second);

	if (!first->header)
		return;
	ibv_dofork_range(first->header, size);
	munmap(first->header, size);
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
