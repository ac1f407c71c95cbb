// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Loads and unloads the module, and owns its workqueues. */
#include <linux/module.h>
#include <rdma/rdma_netlink.h>

#include "compat/net.h"
#include "rendezvous/rendezvous.h"
#include "verbs/verbs.h"
#include "weft-version.h"

#define URGENT (WQ_MEM_RECLAIM | WQ_HIGHPRI)
#define RENDEZVOUS_WORKERS 2
#define BULK_WORKERS_PER_CPU 2

struct workqueue_struct *weft_dial_wq;
struct workqueue_struct *weft_handshake_wq;
struct workqueue_struct *weft_rendezvous_wq;
struct workqueue_struct *weft_control_wq;
struct workqueue_struct *weft_data_wq;
struct workqueue_struct *weft_bulk_wq;
struct workqueue_struct *weft_reclaim_wq;
struct workqueue_struct *weft_event_wq;
struct workqueue_struct *weft_unbound_event_wq;

static struct workqueue_struct **const workqueues[] = {
	&weft_dial_wq,	  &weft_handshake_wq, &weft_rendezvous_wq,
	&weft_control_wq, &weft_data_wq,      &weft_bulk_wq,
	&weft_reclaim_wq, &weft_event_wq,     &weft_unbound_event_wq,
};

static void destroy_workqueues(void)
{
	for (int i = 0; i < ARRAY_SIZE(workqueues); i++)
		if (*workqueues[i])
			destroy_workqueue(*workqueues[i]);
}

/*
 * All have WQ_MEM_RECLAIM, since storage clients write dirty pages out through
 * them.
 */
static int create_workqueues(void)
{
	weft_dial_wq = alloc_ordered_workqueue("weft_dial", WQ_MEM_RECLAIM);
	weft_handshake_wq = alloc_ordered_workqueue("weft_handshake",
						    WQ_MEM_RECLAIM);
	weft_rendezvous_wq = alloc_workqueue("weft_rendezvous",
					     WQ_MEM_RECLAIM | WQ_UNBOUND,
					     RENDEZVOUS_WORKERS);
	weft_control_wq = alloc_workqueue("weft_control",
					  WQ_MEM_RECLAIM | WQ_UNBOUND, 0);
	weft_data_wq = alloc_workqueue("weft_data", URGENT | WQ_UNBOUND, 0);
	weft_bulk_wq =
		alloc_workqueue("weft_bulk", WQ_MEM_RECLAIM | WQ_UNBOUND,
				min_t(u32,
				      BULK_WORKERS_PER_CPU * num_present_cpus(),
				      WQ_MAX_ACTIVE));
	weft_reclaim_wq = alloc_workqueue("weft_reclaim", URGENT | WQ_UNBOUND,
					  0);
	weft_unbound_event_wq = alloc_workqueue("weft_unbound_event",
						URGENT | WQ_UNBOUND, 0);
	weft_event_wq = alloc_workqueue("weft_event", URGENT | WEFT_WQ_PERCPU,
					0);
	for (int i = 0; i < ARRAY_SIZE(workqueues); i++)
		if (!*workqueues[i])
			return -ENOMEM;
	return 0;
}

static int __init weft_init(void)
{
	int err = create_workqueues() ?: weft_udp_init();

	if (err)
		goto destroy_workqueues;
	err = weft_links_init();
	if (!err)
		return 0;
	weft_udp_exit();
destroy_workqueues:
	destroy_workqueues();
	return err;
}

static void __exit weft_exit(void)
{
	weft_links_exit();
	weft_udp_exit();
	weft_orphans_exit();
	destroy_workqueues();
	weft_txbufs_exit();
}

module_init(weft_init);
module_exit(weft_exit);

MODULE_DESCRIPTION("Software iWARP RNIC over kernel TCP sockets");
MODULE_VERSION(WEFT_VERSION);
MODULE_LICENSE("Dual BSD/GPL");
MODULE_ALIAS_RDMA_LINK("weft");
MODULE_ALIAS_RDMA_LINK("weft_roce");
