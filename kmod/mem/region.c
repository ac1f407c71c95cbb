// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/random.h>

#include "mem/region.h"

#define REMOTE_ACCESS                                     \
	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | \
	 IB_ACCESS_REMOTE_ATOMIC)
#define REMOTE_CHANGES (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

#define HALF_INDEX_BITS 12
#define FEISTEL_ROUNDS 8

static struct lock_class_key window_turn_key, window_gate_key;

static void shut_gate(struct weft_region *region) __acquires(&region->turn)
	__acquires(&region->gate)
{
	spin_lock_bh(&region->turn);
	WRITE_ONCE(region->writer_waits, true);
	write_lock(&region->gate);
	WRITE_ONCE(region->writer_waits, false);
}

static void open_gate(struct weft_region *region) __releases(&region->turn)
	__releases(&region->gate)
{
	write_unlock(&region->gate);
	spin_unlock_bh(&region->turn);
}

/*
 * With softirqs off a reader overtakes waiting writers, and could for ever. So it
 * queues behind them, on a lock that lends them its priority under PREEMPT_RT.
 */
void weft_region_give_way(struct weft_region *region)
{
	spin_lock(&region->turn);
	spin_unlock(&region->turn);
}

void weft_regions_init(struct weft_regions *regions)
{
	xa_init_flags(&regions->table, XA_FLAGS_ACCOUNT);
	get_random_bytes(&regions->secret, sizeof(regions->secret));
}

/*
 * A secret permutation of a counter. So an index is hard to guess (RFC 5042
 * section 6.1.1), and yet a stale one comes back only after all others.
 */
static u32 next_index(struct weft_regions *regions)
{
	const u32 mask = BIT(HALF_INDEX_BITS) - 1;
	u32 serial = atomic_inc_return(&regions->serial);
	u32 high = serial >> HALF_INDEX_BITS & mask, low = serial & mask;

	for (u32 round = 0; round < FEISTEL_ROUNDS; round++) {
		high ^= siphash_2u32(low, round, &regions->secret) & mask;
		swap(high, low);
	}
	return high << HALF_INDEX_BITS | low;
}

/* Returns the region's index, or zero if there is no room. */
static u32 insert(struct weft_regions *regions, struct weft_region *region)
{
	int err = -EBUSY;
	u32 index;

	if (!atomic_add_unless(&regions->count, 1, WEFT_MAX_REGIONS))
		return 0;
	while (err == -EBUSY) {
		index = next_index(regions);
		if (index)
			err = xa_insert(&regions->table, index, region,
					GFP_KERNEL);
		cond_resched();
	}
	if (!err)
		return index;
	atomic_dec(&regions->count);
	return 0;
}

/* A window borrows its region's page list. */
static void free_pages_list(struct weft_region *region)
{
	if (!weft_region_is_window(region))
		kvfree(region->extent.pages);
}

static int alloc_pages_list(struct weft_region *region, size_t pages)
{
	bool fast = region->kind == WEFT_REGION_FAST;

	if (weft_region_is_window(region))
		return 0;
	region->extent.pages = kvmalloc_array(pages, sizeof(void *) << fast,
					      GFP_KERNEL_ACCOUNT |
						      __GFP_NOWARN);
	if (!region->extent.pages)
		return -ENOMEM;
	if (fast) {
		region->mapped.pages = region->extent.pages + pages;
		region->max_pages = pages;
	}
	return 0;
}

/* The new region has an STag, but is not valid yet. */
struct weft_region *weft_region_create(struct weft_regions *regions,
				       enum weft_region_kind kind,
				       struct ib_pd *pd, size_t pages)
{
	struct weft_region *region;
	u32 index;

	region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);
	if (!region)
		return ERR_PTR(-ENOMEM);
	region->kind = kind;
	region->pd = pd;
	spin_lock_init(&region->turn);
	rwlock_init(&region->gate);
	if (weft_region_is_window(region)) {
		lockdep_set_class(&region->turn, &window_turn_key);
		lockdep_set_class(&region->gate, &window_gate_key);
	}

	index = alloc_pages_list(region, pages) ? 0 : insert(regions, region);
	if (!index) {
		free_pages_list(region);
		kfree(region);
		return ERR_PTR(-ENOMEM);
	}
	shut_gate(region);
	region->stag = index << 8 | (get_random_u32() & 0xff);
	open_gate(region);
	return region;
}

/* An empty region has no @umem. */
void weft_region_open(struct weft_region *region, struct ib_umem *umem,
		      u64 start, u32 access)
{
	struct weft_extent *extent = &region->extent;
	struct sg_page_iter iter;
	size_t count = 0;

	if (umem)
		for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0)
			extent->pages[count++] =
				page_address(sg_page_iter_page(&iter));

	shut_gate(region);
	extent->start = access & IB_ZERO_BASED ? 0 : start;
	extent->length = umem ? umem->length : 0;
	extent->first = umem ? ib_umem_offset(umem) : 0;
	extent->page_shift = PAGE_SHIFT;
	region->access = access;
	region->valid = true;
	open_gate(region);
}

static void close_region(struct weft_region *region)
{
	struct weft_region *parent = region->parent;

	lockdep_assert_held_write(&region->gate);

	region->valid = false;
	region->parent = NULL;
	if (parent) {
		shut_gate(parent);
		parent->windows--;
		open_gate(parent);
	}
}

/* While a region is being replaced, no window may come to hold it. */
bool weft_region_set_retiring(struct weft_region *region, bool retiring)
{
	shut_gate(region);
	retiring = retiring && !region->windows;
	region->retiring = retiring;
	open_gate(region);
	return retiring;
}

/* On success the memory is the caller's again. */
int weft_region_destroy(struct weft_regions *regions,
			struct weft_region *region)
{
	shut_gate(region);
	if (region->windows) {
		open_gate(region);
		return -EBUSY;
	}
	close_region(region);
	/* Whoever has found it already must not make it valid again. */
	region->pd = NULL;
	open_gate(region);

	xa_erase(&regions->table, weft_stag_index(region->stag));
	atomic_dec(&regions->count);
	/* Fully ordered, between the two: see recall() in access.c. */
	atomic64_inc_return(&regions->removals);
	free_pages_list(region);
	kfree_rcu(region, rcu);
	return 0;
}

typedef bool change_fn(const struct weft_domain *domain,
		       struct weft_region *region, const void *request);

/* Calls @change inside the gate of @stag's region, if that is in our PD. */
static bool change_region(const struct weft_domain *domain, u32 stag,
			  change_fn *change, const void *request)
{
	struct weft_region *region;
	bool done = false;

	rcu_read_lock();
	region = weft_region_find(domain, stag);
	if (region) {
		shut_gate(region);
		done = region->pd == domain->pd &&
		       change(domain, region, request);
		open_gate(region);
	}
	rcu_read_unlock();
	return done;
}

static bool publish_pages(const struct weft_domain *domain,
			  struct weft_region *region, const void *request)
{
	const struct weft_send_entry *entry = request;
	const struct weft_extent *mapped = &region->mapped;
	struct weft_extent *extent = &region->extent;
	u32 pages = READ_ONCE(region->mapped_pages);

	if (region->kind != WEFT_REGION_FAST || region->valid)
		return false;
	extent->start = entry->remote_addr;
	extent->length = entry->bind.length;
	extent->first = mapped->first;
	extent->page_shift = mapped->page_shift;
	if (extent->first + extent->length > (u64)pages << extent->page_shift)
		return false;
	memcpy(extent->pages, mapped->pages, pages * sizeof(void *));
	region->stag = entry->key;
	region->access = entry->bind.access;
	region->valid = true;
	return true;
}

bool weft_region_register(const struct weft_domain *domain,
			  const struct weft_send_entry *entry)
{
	return change_region(domain, entry->key, publish_pages, entry);
}

static bool may_back(const struct weft_region *parent,
		     const struct weft_region *window,
		     const struct weft_send_entry *entry)
{
	u32 needed = IB_ACCESS_MW_BIND;

	if (entry->bind.access & REMOTE_CHANGES)
		needed |= IB_ACCESS_LOCAL_WRITE;
	return parent->valid && !parent->retiring && parent->pd == window->pd &&
	       parent->stag == entry->bind.lkey &&
	       (parent->access & needed) == needed &&
	       weft_extent_holds(&parent->extent, entry->remote_addr,
				 entry->bind.length);
}

static bool attach_window(const struct weft_domain *domain,
			  struct weft_region *window,
			  const struct weft_send_entry *entry)
{
	struct weft_region *parent = weft_region_find(domain, entry->bind.lkey);
	struct weft_extent extent;
	bool allowed;

	if (!parent || parent->kind != WEFT_REGION_USER)
		return false;
	shut_gate(parent);
	allowed = may_back(parent, window, entry);
	parent->windows += allowed;
	extent = parent->extent;
	open_gate(parent);
	if (!allowed)
		return false;

	close_region(window);
	extent.first += entry->remote_addr - extent.start;
	extent.start = entry->bind.access & IB_ZERO_BASED ? 0 :
							    entry->remote_addr;
	extent.length = entry->bind.length;
	window->extent = extent;
	window->parent = parent;
	window->access = entry->bind.access & REMOTE_ACCESS;
	window->bound_qp = domain->qp;
	window->valid = true;
	return true;
}

static bool rebind(const struct weft_domain *domain, struct weft_region *window,
		   const struct weft_send_entry *entry)
{
	switch (window->kind) {
	case WEFT_REGION_WINDOW_1:
		if (entry->bind.access & IB_ZERO_BASED)
			return false;
		if (entry->bind.length)
			return attach_window(domain, window, entry);
		close_region(window);
		return true;
	case WEFT_REGION_WINDOW_2:
		return !window->valid && entry->bind.length &&
		       attach_window(domain, window, entry);
	default:
		return false;
	}
}

static bool bind_window(const struct weft_domain *domain,
			struct weft_region *window, const void *request)
{
	const struct weft_send_entry *entry = request;

	if (!rebind(domain, window, entry))
		return false;
	/* The consumer owns the key's low byte, and no more. */
	window->stag = (window->stag & ~0xff) | (entry->key & 0xff);
	return true;
}

bool weft_region_bind(const struct weft_domain *domain,
		      const struct weft_send_entry *entry)
{
	return change_region(domain, entry->rkey, bind_window, entry);
}

static bool may_invalidate(const struct weft_domain *domain,
			   const struct weft_region *region, u32 stag,
			   bool remote)
{
	if (region->kind != WEFT_REGION_FAST &&
	    region->kind != WEFT_REGION_WINDOW_2)
		return false;
	/* Kernel consumers invalidate regions that they never registered. */
	if (!region->valid)
		return !remote;
	if (region->stag != stag)
		return false;
	if (!remote)
		return true;
	if (region->kind == WEFT_REGION_WINDOW_2)
		return region->bound_qp == domain->qp;
	return region->access & REMOTE_ACCESS;
}

struct invalidation {
	u32 stag;
	bool remote;
};

static bool invalidate(const struct weft_domain *domain,
		       struct weft_region *region, const void *request)
{
	const struct invalidation *asked = request;

	if (!may_invalidate(domain, region, asked->stag, asked->remote))
		return false;
	close_region(region);
	return true;
}

bool weft_region_invalidate(const struct weft_domain *domain, u32 stag,
			    bool remote)
{
	return change_region(domain, stag, invalidate,
			     &(struct invalidation){ stag, remote });
}
