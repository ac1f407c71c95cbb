// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The life of memory regions and windows: their STags, and registering, binding
 * and invalidating them. verbs/mr.c creates and destroys them, and WQEs change
 * them.
 */
#include <linux/random.h>

#include "mem/region.h"

#define REMOTE_ACCESS                                     \
	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | \
	 IB_ACCESS_REMOTE_ATOMIC)
#define REMOTE_CHANGES (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

#define HALF_INDEX_BITS 12
#define FEISTEL_ROUNDS 8

static struct lock_class_key window_writer_key, window_lock_key;

static void write_lock_region(struct weft_region *region)
	__acquires(&region->writer_lock) __acquires(&region->lock)
{
	spin_lock_bh(&region->writer_lock);
	WRITE_ONCE(region->writer_waits, true);
	write_lock(&region->lock);
	WRITE_ONCE(region->writer_waits, false);
}

static void write_unlock_region(struct weft_region *region)
	__releases(&region->writer_lock) __releases(&region->lock)
{
	write_unlock(&region->lock);
	spin_unlock_bh(&region->writer_lock);
}

/*
 * A reader with softirqs off overtakes the writers that wait for an rwlock, and
 * could starve them. So a reader that sees a writer waiting first queues behind
 * it on this spinlock. Under PREEMPT_RT, that also lends the writer its
 * priority.
 */
void weft_region_wait_for_writers(struct weft_region *region)
{
	spin_lock(&region->writer_lock);
	spin_unlock(&region->writer_lock);
}

void weft_regions_init(struct weft_regions *regions)
{
	xa_init_flags(&regions->table, XA_FLAGS_ACCOUNT);
	get_random_bytes(&regions->secret, sizeof(regions->secret));
}

/*
 * Returns the next STag index, as a secret permutation of a counter. So an
 * index is hard to guess (RFC 5042 section 6.1.1), and yet a stale one is
 * reused only after all the others.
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

/* Returns a region that has an STag, but is not valid yet. */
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
	spin_lock_init(&region->writer_lock);
	rwlock_init(&region->lock);
	if (weft_region_is_window(region)) {
		lockdep_set_class(&region->writer_lock, &window_writer_key);
		lockdep_set_class(&region->lock, &window_lock_key);
	}

	index = alloc_pages_list(region, pages) ? 0 : insert(regions, region);
	if (!index) {
		free_pages_list(region);
		kfree(region);
		return ERR_PTR(-ENOMEM);
	}
	write_lock_region(region);
	region->stag = index << 8 | (get_random_u32() & 0xff);
	write_unlock_region(region);
	return region;
}

static void list_pages(void **pages, struct ib_umem *umem)
{
	struct sg_page_iter iter;
	size_t count = 0;

	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0)
		pages[count++] = page_address(sg_page_iter_page(&iter));
}

/* Makes a process's new region valid. @umem is NULL if it is empty. */
void weft_region_open(struct weft_region *region, struct ib_umem *umem,
		      u64 start, u32 access)
{
	struct weft_extent *extent = &region->extent;

	if (umem)
		list_pages(extent->pages, umem);

	write_lock_region(region);
	extent->start = access & IB_ZERO_BASED ? 0 : start;
	extent->length = umem ? umem->length : 0;
	extent->first = umem ? ib_umem_offset(umem) : 0;
	extent->page_shift = PAGE_SHIFT;
	region->access = access;
	region->valid = true;
	write_unlock_region(region);
}

/*
 * Gives a process's region, which is retiring, another PD and other rights under
 * the same STag. @umem is the same memory pinned anew, or NULL. After success no
 * access goes by the old rights or pages.
 */
int weft_region_reopen(struct weft_region *region, struct ib_pd *pd,
		       struct ib_umem *umem, u64 start, u32 access)
{
	void **pages = NULL;

	if (umem) {
		pages = kvmalloc_array(ib_umem_num_pages(umem), sizeof(*pages),
				       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
		if (!pages)
			return -ENOMEM;
		list_pages(pages, umem);
	}
	write_lock_region(region);
	if (pages)
		swap(region->extent.pages, pages);
	region->extent.start = access & IB_ZERO_BASED ? 0 : start;
	region->pd = pd;
	region->access = access;
	write_unlock_region(region);
	kvfree(pages);
	return 0;
}

static void close_region(struct weft_region *region)
{
	struct weft_region *parent = region->parent;

	lockdep_assert_held_write(&region->lock);

	region->valid = false;
	region->parent = NULL;
	if (parent) {
		write_lock_region(parent);
		parent->windows--;
		write_unlock_region(parent);
	}
}

/*
 * Marks a region that re-registration is about to change, so that no window
 * can be bound to it. Returns false if one is bound already.
 */
bool weft_region_set_retiring(struct weft_region *region, bool retiring)
{
	write_lock_region(region);
	retiring = retiring && !region->windows;
	region->retiring = retiring;
	write_unlock_region(region);
	return retiring;
}

/*
 * Fails if a window is bound to the region. After success, no byte of its
 * memory is touched again.
 */
int weft_region_destroy(struct weft_regions *regions,
			struct weft_region *region)
{
	write_lock_region(region);
	if (region->windows) {
		write_unlock_region(region);
		return -EBUSY;
	}
	close_region(region);
	/*
	 * A WQE may have found the region already. With no PD, it cannot make
	 * the region valid again.
	 */
	region->pd = NULL;
	write_unlock_region(region);

	xa_erase(&regions->table, weft_stag_index(region->stag));
	atomic_dec(&regions->count);
	/*
	 * This is a full barrier between the erase and the free, which
	 * find_cached() in access.c relies on.
	 */
	atomic64_inc_return(&regions->removals);
	free_pages_list(region);
	kfree_rcu(region, rcu);
	return 0;
}

typedef bool change_fn(const struct weft_domain *domain,
		       struct weft_region *region, const void *request);

/*
 * Calls @change with @stag's region locked for writing, if that region is in
 * our PD.
 */
static bool change_region(const struct weft_domain *domain, u32 stag,
			  change_fn *change, const void *request)
{
	struct weft_region *region;
	bool done = false;

	rcu_read_lock();
	region = weft_region_find(domain, stag);
	if (region) {
		write_lock_region(region);
		done = region->pd == domain->pd &&
		       change(domain, region, request);
		write_unlock_region(region);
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
	write_lock_region(parent);
	allowed = may_back(parent, window, entry);
	parent->windows += allowed;
	extent = parent->extent;
	write_unlock_region(parent);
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
	/*
	 * The consumer chooses only the key's low byte. The rest is the index.
	 */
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
	/*
	 * A local invalidation of an invalid region succeeds, since kernel
	 * consumers invalidate regions that they never registered.
	 */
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
