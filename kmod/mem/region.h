/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What an STag stands for: a memory region, or a window onto one. */
#ifndef WEFT_MEM_REGION_H
#define WEFT_MEM_REGION_H

#include <linux/siphash.h>
#include <linux/xarray.h>

#include "compat/rdma.h"
#include "proto/crc.h"
#include "weft-abi.h"

#define WEFT_MAX_REGIONS SZ_1M
#define WEFT_MAX_FAST_PAGES 4096

/* Index 0 is never given out, so these name no region. */
#define WEFT_STAG_LOCAL_DMA 0
#define WEFT_STAG_NOWHERE 1
/*
 * The sink STag of every Read. Responses are placed by their order, so no real
 * key has to be disclosed to the peer.
 */
#define WEFT_STAG_READ_SINK 0x10

enum weft_region_kind {
	WEFT_REGION_USER,
	WEFT_REGION_FAST,
	WEFT_REGION_WINDOW_1,
	WEFT_REGION_WINDOW_2,
};

struct weft_extent {
	u64 start;
	u64 length;
	void **pages;
	u64 first; /* where @start falls, counted from the first page */
	u8 page_shift;
};

/*
 * A region is found under RCU, and used under its lock. Every copy holds that
 * for reading, so once a writer has made the region invalid, no byte of it
 * moves again.
 */
struct weft_region {
	enum weft_region_kind kind;
	struct ib_pd *pd;
	struct rcu_head rcu;
	/*
	 * For fast registration: the pages that the next REG_MR WQE makes
	 * valid.
	 */
	struct weft_extent mapped;
	u32 mapped_pages;
	u32 max_pages;

	/*
	 * A writer takes this before @lock: see weft_region_wait_for_writers().
	 */
	spinlock_t writer_lock;
	bool writer_waits;
	/*
	 * Guards the fields below. A region's lock nests inside its window's.
	 */
	rwlock_t lock;
	bool valid;
	bool retiring;
	u32 stag;
	u32 access;
	struct weft_extent extent;
	u32 windows; /* bound to this region */
	struct weft_region *parent;
	u64 bound_qp;
};

struct weft_regions {
	struct xarray table;
	atomic_t count;
	atomic_t serial; /* of the latest index */
	siphash_key_t secret;
	atomic64_t removals;
};

/* On whose behalf memory is touched. */
struct weft_domain {
	struct weft_regions *regions;
	struct ib_pd *pd;
	u64 qp; /* never reused, unlike a QP's number or address */
	bool kernel;
};

static inline u32 weft_stag_index(u32 stag)
{
	return stag >> 8;
}

static inline struct weft_region *
weft_region_find(const struct weft_domain *domain, u32 stag)
{
	return xa_load(&domain->regions->table, weft_stag_index(stag));
}

/*
 * A transmitter's or a receiver's access to memory. It caches the region that
 * it last found.
 */
struct weft_mem_context {
	struct weft_domain domain;
	struct weft_region *region;
	u64 removals;
	u32 index;
	struct weft_crc *crc; /* see weft_mem_sum_into() */
};

static inline bool weft_region_is_window(const struct weft_region *region)
{
	return region->kind >= WEFT_REGION_WINDOW_1;
}

static inline bool weft_extent_holds(const struct weft_extent *extent, u64 addr,
				     u64 length)
{
	return addr >= extent->start && length <= extent->length &&
	       addr - extent->start <= extent->length - length;
}

void weft_regions_init(struct weft_regions *regions);
struct weft_region *weft_region_create(struct weft_regions *regions,
				       enum weft_region_kind kind,
				       struct ib_pd *pd, size_t pages);
void weft_region_open(struct weft_region *region, struct ib_umem *umem,
		      u64 start, u32 access);
int weft_region_reopen(struct weft_region *region, struct ib_pd *pd,
		       struct ib_umem *umem, u64 start, u32 access);
void weft_region_wait_for_writers(struct weft_region *region);
bool weft_region_set_retiring(struct weft_region *region, bool retiring);
int weft_region_destroy(struct weft_regions *regions,
			struct weft_region *region);
bool weft_region_register(const struct weft_domain *domain,
			  const struct weft_send_entry *entry);
bool weft_region_bind(const struct weft_domain *domain,
		      const struct weft_send_entry *entry);
bool weft_region_invalidate(const struct weft_domain *domain, u32 stag,
			    bool remote);

#endif
