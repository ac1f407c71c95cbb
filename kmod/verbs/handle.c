// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Numbers QPs and SRQs, and finds them by number with a reference. Doorbells
 * and iw_cm name them that way.
 */
#include "verbs/verbs.h"

/* QPs 0 and 1 are special to the core. */
#define FIRST_HANDLE 2

/*
 * Allocates a handle and its number. Lookups fail until weft_handle_publish().
 */
struct weft_handle *weft_handle_reserve(struct weft_link *link,
					struct ib_udata *udata)
{
	struct weft_handle *handle;
	int err;

	handle = kzalloc(sizeof(*handle), GFP_KERNEL_ACCOUNT);
	if (!handle)
		return NULL;
	init_completion(&handle->unused);
	handle->context = weft_context_id(udata);
	err = xa_alloc_cyclic(&link->handles, &handle->number, handle,
			      XA_LIMIT(FIRST_HANDLE,
				       FIRST_HANDLE + WEFT_MAX_HANDLES - 1),
			      &link->next_handle, GFP_KERNEL);
	if (err >= 0)
		return handle;
	kfree(handle);
	return NULL;
}

void weft_handle_publish(struct weft_handle *handle)
{
	/* Pairs with weft_handle_get(): the object is whole before it is found. */
	smp_wmb();
	refcount_set(&handle->users, 1);
}

struct weft_handle *weft_handle_get(struct weft_link *link, u32 number)
{
	struct weft_handle *handle;

	rcu_read_lock();
	handle = xa_load(&link->handles, number);
	if (handle && !refcount_inc_not_zero(&handle->users))
		handle = NULL;
	rcu_read_unlock();
	/* Pairs with weft_handle_publish(). */
	smp_acquire__after_ctrl_dep();
	return handle;
}

void weft_handle_put(struct weft_handle *handle)
{
	if (refcount_dec_and_test(&handle->users))
		complete(&handle->unused);
}

/* Unpublishes and frees the handle. On return nobody is using its QP or SRQ. */
void weft_handle_retire(struct weft_link *link, struct weft_handle *handle)
{
	xa_erase(&link->handles, handle->number);
	if (refcount_read(&handle->users)) {
		weft_handle_put(handle);
		wait_for_completion(&handle->unused);
	}
	kfree_rcu(handle, rcu);
}
