// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The compile probes that tell kernels apart. probe.sh compiles each section by
 * itself, and writes the results to probed.h. Nothing here is linked.
 */
#include <linux/hrtimer.h>
#include <net/sock.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>

void weft_probe(struct ib_device_ops *ops);

void weft_probe(struct ib_device_ops *ops)
{
#ifdef PROBE_SENDPAGE
	kernel_sendpage(NULL, NULL, 0, 0, 0);
#endif
#ifdef PROBE_NET_REFCNT_UPGRADE
	sk_net_refcnt_upgrade(NULL);
#endif
#ifdef PROBE_TASK_FRAG_CHOICE
	((struct sock *)ops)->sk_use_task_frag = false;
#endif
#ifdef PROBE_HRTIMER_SETUP
	hrtimer_setup(NULL, NULL, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
#endif
#ifdef PROBE_WQ_PERCPU
	alloc_workqueue("", WQ_PERCPU, 0);
#endif
#ifdef PROBE_UMEM_GET_VA
	ib_umem_get_va(NULL, 0, 0, 0);
#endif
#ifdef PROBE_DEVICE_WITH_NET
	_ib_alloc_device(0, &init_net);
#endif
#ifdef PROBE_PORT_STATE_EVENT
	ib_dispatch_port_state_event(NULL, NULL);
#endif
#ifdef PROBE_CQ_ATTR_BUNDLE
	ops->create_cq(NULL, NULL, (struct uverbs_attr_bundle *)NULL);
#endif
#ifdef PROBE_RESIZE_USER_CQ
	ops->resize_user_cq = NULL;
#endif
#ifdef PROBE_MR_DMAH
	ops->reg_user_mr(NULL, 0, 0, 0, 0, NULL, NULL);
#endif
}
