// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Puts the sockets that weft dials in the cgroups of the process that asked. A
 * socket belongs to the cgroups of the task that creates it, but workers create
 * ours, and perhaps several for one QP. So qp/ makes a bare struct sock in the
 * process, which records its cgroups as any socket would, and socket.c copies
 * them at each dial.
 */
#include <linux/cgroup.h>
#include <linux/memcontrol.h>

#include "transport/socket.h"

static struct proto bare_proto = {
	.name = "weft",
	.obj_size = sizeof(struct sock),
};

/* Returns NULL if there is no memory. */
struct sock *weft_cgroups_get(void)
{
	struct sock *sk = sk_alloc(&init_net, AF_UNSPEC, GFP_KERNEL_ACCOUNT,
				   &bare_proto, true);

	if (sk)
		sock_init_data(NULL, sk);
	return sk;
}

void weft_cgroups_put(struct sock *cgroups)
{
	if (cgroups)
		sk_free(cgroups);
}

static void assign_traffic(struct sock *sk, const struct sock *cgroups)
{
#ifdef CONFIG_SOCK_CGROUP_DATA
	struct cgroup *old = sk->sk_cgrp_data.cgroup;

	sk->sk_cgrp_data = cgroups->sk_cgrp_data;
	cgroup_get(sk->sk_cgrp_data.cgroup);
	cgroup_bpf_get(sk->sk_cgrp_data.cgroup);
	cgroup_bpf_put(old);
	cgroup_put(old);
#endif
}

static void assign_memory(struct sock *sk, const struct sock *cgroups)
{
#ifdef CONFIG_MEMCG
	mem_cgroup_put(sk->sk_memcg);
	sk->sk_memcg = cgroups->sk_memcg;
	if (sk->sk_memcg)
		css_get(&sk->sk_memcg->css);
#endif
}

/*
 * Puts @sk in the cgroups that the socket @cgroups has recorded. @sk must have
 * no memory charged to it yet.
 */
void weft_cgroups_assign(struct sock *sk, const struct sock *cgroups)
{
	assign_traffic(sk, cgroups);
	assign_memory(sk, cgroups);
}
