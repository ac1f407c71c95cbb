// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/module.h>
#include <rdma/rdma_netlink.h>

#include "compat/net.h"
#include "conn/stage.h"
#include "verbs/verbs.h"

struct workqueue_struct *weft_control_wq;
struct workqueue_struct *weft_data_wq;
struct workqueue_struct *weft_event_wq;

static void destroy_workqueues(void)
{
	if (weft_control_wq)
		destroy_workqueue(weft_control_wq);
	if (weft_data_wq)
		destroy_workqueue(weft_data_wq);
	if (weft_event_wq)
		destroy_workqueue(weft_event_wq);
}

/* Storage clients write dirty pages out through all three. */
static int create_workqueues(void)
{
	const unsigned int flags = WQ_MEM_RECLAIM | WQ_HIGHPRI;

	weft_control_wq = alloc_workqueue("weft_control",
					  WQ_MEM_RECLAIM | WQ_UNBOUND, 0);
	weft_data_wq = alloc_workqueue("weft_data", flags | WQ_UNBOUND, 0);
	weft_event_wq = alloc_workqueue("weft_event", flags | WEFT_WQ_PERCPU,
					0);
	return weft_control_wq && weft_data_wq && weft_event_wq ? 0 : -ENOMEM;
}

static int __init weft_init(void)
{
	int err = weft_stages_init();

	if (err)
		return err;
	err = create_workqueues() ?: weft_links_init();
	if (err) {
		destroy_workqueues();
		weft_stages_exit();
	}
	return err;
}

static void __exit weft_exit(void)
{
	weft_links_exit();
	destroy_workqueues();
	weft_stages_exit();
}

module_init(weft_init);
module_exit(weft_exit);

MODULE_DESCRIPTION("Software iWARP RNIC over kernel TCP sockets");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_ALIAS_RDMA_LINK("weft");
