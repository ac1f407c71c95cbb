// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Pins the pages of a process's ring, and accounts for them. ring.c calls it.
 *
 * Other software drivers keep their rings in kernel memory, so programs expect
 * to create queues under any RLIMIT_MEMLOCK. Each user therefore has an
 * allowance for rings, and only those beyond it are charged to the process, as
 * registered memory is.
 */
#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>
#include <linux/xarray.h>

#include "queue/pin.h"

#define ALLOWANCES_IN_RAM 32
/* Interrupts are off while the page tables are walked. */
#define PAGES_PER_CALL 512U

/* The pages that each user has taken of the allowance, by user ID. */
static DEFINE_XARRAY(taken);
static DEFINE_MUTEX(taken_mutex);

/* Whoever creates a user namespace may have many IDs in it, and pays for all. */
static kuid_t current_payer(void)
{
	kuid_t uid = current_uid();

	for (struct user_namespace *ns = current_user_ns(); ns->parent;
	     ns = ns->parent)
		uid = ns->owner;
	return uid;
}

/* Returns false if there is no room. Giving pages back always succeeds. */
static bool add_taken(kuid_t payer, long pages)
{
	unsigned long id = __kuid_val(payer), total;
	bool added = false;

	mutex_lock(&taken_mutex);
	total = xa_to_value(xa_load(&taken, id)) + pages;
	if (pages < 0 || total <= totalram_pages() / ALLOWANCES_IN_RAM)
		added = !xa_is_err(xa_store(&taken, id,
					    total ? xa_mk_value(total) : NULL,
					    GFP_KERNEL));
	mutex_unlock(&taken_mutex);
	return added;
}

/*
 * A process with no limit leaves the allowance to those of its user that have
 * one, such as root's containers.
 */
static int charge(struct weft_pin *pin)
{
	unsigned long limit = rlimit(RLIMIT_MEMLOCK);
	bool unlimited = limit == RLIM_INFINITY ||
			 ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK);
	u64 pinned;

	pin->payer = current_payer();
	if (!unlimited && add_taken(pin->payer, pin->count))
		return 0;
	pin->payer = INVALID_UID;
	pinned = atomic64_add_return(pin->count, &pin->mm->pinned_vm);
	if (unlimited || pinned <= limit >> PAGE_SHIFT)
		return 0;
	atomic64_sub(pin->count, &pin->mm->pinned_vm);
	return -ENOMEM;
}

static void uncharge(struct weft_pin *pin)
{
	if (uid_valid(pin->payer))
		add_taken(pin->payer, -(long)pin->count);
	else
		atomic64_sub(pin->count, &pin->mm->pinned_vm);
}

static int pin_pages(struct weft_pin *pin, unsigned long start)
{
	for (u32 done = 0; done < pin->count;) {
		int got = pin_user_pages_fast(start + done * PAGE_SIZE,
					      min(pin->count - done,
						  PAGES_PER_CALL),
					      FOLL_WRITE | FOLL_LONGTERM,
					      pin->pages + done);

		if (got <= 0) {
			unpin_user_pages(pin->pages, done);
			return got ?: -EFAULT;
		}
		done += got;
		cond_resched();
	}
	return 0;
}

/* Pins @size bytes of the current process. The caller has bounded @size. */
struct weft_pin *weft_pin(u64 address, size_t size)
{
	u32 count = DIV_ROUND_UP(offset_in_page(address) + size, PAGE_SIZE);
	struct weft_pin *pin;
	int err;

	if (address > ULONG_MAX - size - PAGE_SIZE)
		return ERR_PTR(-EINVAL);
	pin = kvmalloc(struct_size(pin, pages, count), GFP_KERNEL_ACCOUNT);
	if (!pin)
		return ERR_PTR(-ENOMEM);
	pin->mm = current->mm;
	pin->count = count;
	err = charge(pin);
	if (err)
		goto free;
	err = pin_pages(pin, address & PAGE_MASK);
	if (err)
		goto uncharge;
	mmgrab(pin->mm);
	return pin;

uncharge:
	uncharge(pin);
free:
	kvfree(pin);
	return ERR_PTR(err);
}

void weft_unpin(struct weft_pin *pin)
{
	unpin_user_pages_dirty_lock(pin->pages, pin->count, true);
	uncharge(pin);
	mmdrop(pin->mm);
	kvfree(pin);
}
