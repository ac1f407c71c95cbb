// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The verbs for memory regions and windows, as the RDMA core calls them. */
#include "verbs/verbs.h"

#define KNOWN_ACCESS                                                           \
	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE |                      \
	 IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC | IB_ACCESS_MW_BIND | \
	 IB_ZERO_BASED | IB_ACCESS_HUGETLB | IB_ACCESS_OPTIONAL)

struct weft_mr {
	struct ib_mr ibmr;
	struct weft_region *region;
	struct ib_umem *umem; /* NULL if it is empty, or for fast registration */
};

static struct weft_mr *to_weft_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct weft_mr, ibmr);
}

static struct weft_regions *regions_of(struct ib_device *device)
{
	return &to_weft_link(device)->regions;
}

static struct ib_mr *create_mr(struct ib_pd *pd, enum weft_region_kind kind,
			       size_t pages)
{
	struct weft_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	struct weft_region *region;

	if (!mr)
		return ERR_PTR(-ENOMEM);
	region = weft_region_create(regions_of(pd->device), kind, pd, pages);
	if (IS_ERR(region)) {
		kfree(mr);
		return ERR_CAST(region);
	}
	mr->region = region;
	mr->ibmr.lkey = region->stag;
	mr->ibmr.rkey = region->stag;
	return &mr->ibmr;
}

static struct ib_mr *pin_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
			    int access)
{
	struct ib_umem *umem = NULL;
	struct ib_mr *ibmr;

	if (access & ~KNOWN_ACCESS)
		return ERR_PTR(-EOPNOTSUPP);
	if (length && iova + length - 1 < iova)
		return ERR_PTR(-EINVAL);
	if (length)
		umem = weft_umem_get(pd->device, start, length, access);
	if (IS_ERR(umem))
		return ERR_CAST(umem);

	ibmr = create_mr(pd, WEFT_REGION_USER,
			 umem ? ib_umem_num_pages(umem) : 0);
	if (IS_ERR(ibmr)) {
		ib_umem_release(umem);
		return ibmr;
	}
	to_weft_mr(ibmr)->umem = umem;
	ibmr->iova = iova;
	ibmr->length = length;
	weft_region_open(to_weft_mr(ibmr)->region, umem, iova, access);
	return ibmr;
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length,
				 u64 iova, int access, WEFT_REG_MR_TAIL)
{
	if (WEFT_REG_MR_WANTS_DMAH)
		return ERR_PTR(-EOPNOTSUPP);
	return pin_mr(pd, start, length, iova, access);
}

/* Pages that were pinned for reading may be shared, so writing needs new ones. */
static int change_in_place(struct weft_mr *mr, struct ib_pd *pd, int access)
{
	struct ib_umem *umem = NULL;
	int err;

	if (access & ~KNOWN_ACCESS)
		return -EOPNOTSUPP;
	if (mr->umem && !mr->umem->writable && ib_access_writable(access))
		umem = weft_umem_get(pd->device, mr->umem->address,
				     mr->umem->length, access);
	if (IS_ERR(umem))
		return PTR_ERR(umem);
	err = weft_region_reopen(mr->region, pd, umem, mr->ibmr.iova, access);
	if (!err && umem)
		swap(mr->umem, umem);
	ib_umem_release(umem);
	return err;
}

/*
 * A region keeps its keys, as on hardware, unless it moves to other memory. Then
 * this returns a new one, which the core puts in the old one's place.
 */
static struct ib_mr *rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start,
				   u64 length, u64 iova, int access,
				   struct ib_pd *pd, struct ib_udata *udata)
{
	struct weft_mr *mr = to_weft_mr(ibmr);
	struct ib_mr *successor;

	if (!weft_region_set_retiring(mr->region, true))
		return ERR_PTR(-EBUSY);
	if (!(flags & IB_MR_REREG_ACCESS))
		access = mr->region->access;
	if (flags & IB_MR_REREG_TRANS)
		successor = pin_mr(pd, start, length, iova, access);
	else
		successor = ERR_PTR(change_in_place(mr, pd, access));
	if (IS_ERR_OR_NULL(successor))
		weft_region_set_retiring(mr->region, false);
	return successor;
}

static int dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct weft_mr *mr = to_weft_mr(ibmr);
	int err = weft_region_destroy(regions_of(ibmr->device), mr->region);

	if (err)
		return err;
	ib_umem_release(mr->umem);
	kfree(mr);
	return 0;
}

/*
 * weft has a local DMA key, so the core calls this only to get an rkey for all
 * of memory.
 */
static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	ibdev_warn_ratelimited(pd->device,
			       "a key to all of memory is not offered\n");
	return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 pages)
{
	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (!pages || pages > WEFT_MAX_FAST_PAGES)
		return ERR_PTR(-EINVAL);
	return create_mr(pd, WEFT_REGION_FAST, pages);
}

static int add_page(struct ib_mr *ibmr, u64 address)
{
	struct weft_region *region = to_weft_mr(ibmr)->region;

	if (region->mapped_pages == region->max_pages)
		return -ENOMEM;
	region->mapped.pages[region->mapped_pages++] =
		(void *)(uintptr_t)address;
	return 0;
}

static int map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int count,
		     unsigned int *offset)
{
	struct weft_region *region = to_weft_mr(ibmr)->region;
	int mapped;

	if (!is_power_of_2(ibmr->page_size))
		return -EINVAL;
	region->mapped_pages = 0;
	mapped = ib_sg_to_pages(ibmr, sg, count, offset, add_page);
	region->mapped.page_shift = ilog2(ibmr->page_size);
	region->mapped.first = ibmr->iova & (ibmr->page_size - 1);
	return mapped;
}

static int alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct weft_mw *mw = container_of(ibmw, struct weft_mw, ibmw);

	mw->region = weft_region_create(regions_of(ibmw->device),
					ibmw->type == IB_MW_TYPE_1 ?
						WEFT_REGION_WINDOW_1 :
						WEFT_REGION_WINDOW_2,
					ibmw->pd, 0);
	if (IS_ERR(mw->region))
		return PTR_ERR(mw->region);
	ibmw->rkey = mw->region->stag;
	return 0;
}

static int dealloc_mw(struct ib_mw *ibmw)
{
	struct weft_mw *mw = container_of(ibmw, struct weft_mw, ibmw);

	return weft_region_destroy(regions_of(ibmw->device), mw->region);
}

const struct ib_device_ops weft_mr_ops = {
	.reg_user_mr = reg_user_mr,
	.rereg_user_mr = rereg_user_mr,
	.dereg_mr = dereg_mr,
	.get_dma_mr = get_dma_mr,
	.alloc_mr = alloc_mr,
	.map_mr_sg = map_mr_sg,
	.alloc_mw = alloc_mw,
	.dealloc_mw = dealloc_mw,
	INIT_RDMA_OBJ_SIZE(ib_mw, weft_mw, ibmw),
};
