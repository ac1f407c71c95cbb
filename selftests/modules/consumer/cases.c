// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The verbs that only kernel consumers have. Writing "CASE CLIENT_NS_FD
 * SERVER_NS_FD ADDRESS" to the run parameter runs a case, and fails if it does.
 */
#include <linux/delay.h>
#include <linux/inet.h>
#include <linux/module.h>
#include <linux/random.h>

#include "pair.h"

#define ALL_ACCESS                                       \
	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | \
	 IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)
#define SLAB_SIZE 4000
#define SLAB_ROUNDS 24

enum misuse {
	DMA_KEY,
	STALE_KEY,
	INVALIDATED,
	BEYOND_END,
	NO_RIGHTS
};

/* Cases run one at a time, under the lock on the module's parameters. */
static struct pair pair;
static struct end *const client = &pair.client, *const server = &pair.server;
static u8 *source, *sink;
static struct area *near, *far;

static struct ib_sge dma_sge(struct end *end, void *data, u32 length)
{
	return (struct ib_sge){ ib_dma_map_single(end->pd->device, data, length,
						  DMA_BIDIRECTIONAL),
				length, end->pd->local_dma_lkey };
}

static int register_area(struct end *end, struct area *area, int access)
{
	struct ib_reg_wr wr = { .wr.opcode = IB_WR_REG_MR,
				.mr = area->mr,
				.access = access };

	ib_update_fast_reg_key(area->mr, area->mr->rkey + 1);
	wr.key = area->mr->rkey;
	return outcome(end, post_send(end, &wr.wr, NULL));
}

static int invalidate(struct end *end, enum ib_wr_opcode opcode, u32 key)
{
	struct ib_send_wr wr = { .opcode = opcode, .ex.invalidate_rkey = key };

	return outcome(end, post_send(end, &wr, NULL));
}

static int rdma(enum ib_wr_opcode opcode, struct ib_sge sge, u64 addr, u32 rkey)
{
	struct ib_rdma_wr wr = { .wr.opcode = opcode,
				 .remote_addr = addr,
				 .rkey = rkey };

	return outcome(client, post_send(client, &wr.wr, &sge));
}

static int read_far(u64 addr, u32 rkey)
{
	return rdma(IB_WR_RDMA_READ, dma_sge(client, sink, AREA_SIZE), addr,
		    rkey);
}

static bool holds_source(const struct area *area)
{
	return expect(!memcmp(area->data, source, AREA_SIZE)) &&
	       expect(!memchr_inv(area->mapping, BLANK, AREA_OFFSET)) &&
	       expect(!memchr_inv(area->data + AREA_SIZE, BLANK,
				  PAGE_SIZE - AREA_OFFSET));
}

static bool set_up(void)
{
	if (!pair_connect(&pair))
		return false;
	get_random_bytes(source, AREA_SIZE);
	memset(sink, BLANK, AREA_SIZE);
	near = area_new(client, client->pd);
	far = area_new(server, server->pd);
	return expect(near && far);
}

static bool write_and_read(void)
{
	return expect(!register_area(server, far, ALL_ACCESS)) &&
	       expect(!rdma(IB_WR_RDMA_WRITE,
			    dma_sge(client, source, AREA_SIZE), far->mr->iova,
			    far->mr->rkey)) &&
	       expect(!read_far(far->mr->iova, far->mr->rkey)) &&
	       holds_source(far) && expect(!memcmp(sink, source, AREA_SIZE));
}

static bool test_context(long context)
{
	pair.context = context;
	return set_up() && write_and_read();
}

static bool test_register_again(long unused)
{
	if (!set_up() || !write_and_read())
		return false;
	get_random_bytes(source, AREA_SIZE);
	return expect(!invalidate(server, IB_WR_LOCAL_INV, far->mr->rkey)) &&
	       write_and_read() &&
	       expect(register_area(server, far, ALL_ACCESS) ==
		      IB_WC_MW_BIND_ERR);
}

/* On weft_roce the Send is repeated after an RNR NAK, but the registration is not. */
static bool test_register_behind_send(long unused)
{
	struct ib_send_wr send = { .opcode = IB_WR_SEND };
	struct ib_reg_wr wr = { .wr.opcode = IB_WR_REG_MR,
				.access = ALL_ACCESS };
	struct op *sent, *registered;

	if (!set_up())
		return false;
	wr.mr = near->mr;
	wr.key = near->mr->rkey;
	sent = post_send(client, &send, NULL);
	registered = post_send(client, &wr.wr, NULL);
	msleep(100);
	return expect(!outcome(server, post_recv(server, NULL))) &&
	       expect(!outcome(client, sent)) &&
	       expect(!outcome(client, registered));
}

static bool test_other_pd(long unused)
{
	struct area *foreign = set_up() ? area_new(server, server->other_pd) :
					  NULL;

	return foreign && expect(register_area(server, foreign, ALL_ACCESS) ==
				 IB_WC_MW_BIND_ERR);
}

static bool test_misuse(long misuse)
{
	u32 key;

	if (!set_up() ||
	    !expect(!register_area(server, far,
				   misuse == NO_RIGHTS ? IB_ACCESS_LOCAL_WRITE :
							 ALL_ACCESS)))
		return false;
	memcpy(far->data, source, AREA_SIZE);
	key = misuse == DMA_KEY ? server->pd->local_dma_lkey : far->mr->rkey;
	if ((misuse == STALE_KEY || misuse == INVALIDATED) &&
	    !expect(!invalidate(server, IB_WR_LOCAL_INV, key)))
		return false;
	if (misuse == STALE_KEY &&
	    !expect(!register_area(server, far, ALL_ACCESS)))
		return false;
	return expect(read_far(far->mr->iova + (misuse == BEYOND_END), key) ==
		      IB_WC_REM_ACCESS_ERR) &&
	       expect(!memchr_inv(sink, BLANK, AREA_SIZE));
}

static bool test_send_invalidate(long wrong_key)
{
	struct op *receive;
	bool refused;

	if (!set_up() || !write_and_read())
		return false;
	receive = post_recv(server, NULL);
	/* Only on iWARP does a Send complete before the peer has refused it. */
	refused = wrong_key && !rdma_protocol_iwarp(client->id->device, 1);
	if (!expect(invalidate(client, IB_WR_SEND_WITH_INV,
			       far->mr->rkey ^ wrong_key) ==
		    (refused ? IB_WC_REM_ACCESS_ERR : IB_WC_SUCCESS)))
		return false;
	if (wrong_key)
		return expect(outcome(server, receive) == IB_WC_LOC_ACCESS_ERR);
	return expect(!outcome(server, receive)) &&
	       expect(receive->wc.wc_flags == IB_WC_WITH_INVALIDATE) &&
	       expect(receive->wc.ex.invalidate_rkey == far->mr->rkey) &&
	       expect(read_far(far->mr->iova, far->mr->rkey) ==
		      IB_WC_REM_ACCESS_ERR);
}

static int read_into_near(enum ib_wr_opcode opcode)
{
	struct ib_sge sge = { near->mr->iova, AREA_SIZE, near->mr->lkey };

	return rdma(opcode, sge, far->mr->iova, far->mr->rkey);
}

static bool test_read_invalidate(long unused)
{
	return set_up() && write_and_read() &&
	       expect(!register_area(client, near, IB_ACCESS_LOCAL_WRITE)) &&
	       expect(!read_into_near(IB_WR_RDMA_READ_WITH_INV)) &&
	       holds_source(near) &&
	       expect(read_into_near(IB_WR_RDMA_READ) == IB_WC_LOC_PROT_ERR);
}

static bool test_atomic(long unused)
{
	const size_t offset = ALIGN(AREA_OFFSET, 8) - AREA_OFFSET;
	struct ib_atomic_wr wr = { .wr.opcode = IB_WR_ATOMIC_FETCH_AND_ADD,
				   .compare_add = 5 };
	struct ib_sge sge;
	u64 *word;

	if (!set_up() || !expect(!register_area(server, far, ALL_ACCESS)))
		return false;
	word = (u64 *)(far->data + offset);
	*word = 37;
	wr.remote_addr = far->mr->iova + offset;
	wr.rkey = far->mr->rkey;
	sge = dma_sge(client, sink, sizeof(u64));
	return expect(!outcome(client, post_send(client, &wr.wr, &sge))) &&
	       expect(*(u64 *)sink == 37) && expect(*word == 42);
}

/* The buffer is freed, and so reused or poisoned, as soon as that is allowed. */
static bool send_from_slab(u32 length, bool is_inline)
{
	struct ib_send_wr wr = { .opcode = IB_WR_SEND,
				 .send_flags = is_inline ? IB_SEND_INLINE : 0 };
	u8 *slab = kmemdup(source, length, GFP_KERNEL);
	struct ib_sge sge = dma_sge(client, slab, length);
	struct op *op = slab ? post_send(client, &wr, &sge) : NULL;
	bool sent = op && (is_inline || !outcome(client, op));

	kfree_sensitive(slab);
	return expect(sent);
}

/* The receives come late, so that the bytes wait in the sockets. */
static bool test_slab(long is_inline)
{
	u32 length = is_inline ? 64 : SLAB_SIZE;
	struct ib_sge sge;

	if (!set_up())
		return false;
	sge = dma_sge(server, sink, length);
	for (int round = 0; round < SLAB_ROUNDS; round++) {
		if (!send_from_slab(length, is_inline) ||
		    !send_from_slab(length, is_inline))
			return false;
		for (int i = 0; i < 2; i++) {
			memset(sink, BLANK, length);
			if (!expect(!outcome(server,
					     post_recv(server, &sge))) ||
			    !expect(!memcmp(sink, source, length)))
				return false;
		}
	}
	return true;
}

static bool test_drain(long unused)
{
	struct op *receives[8];

	if (!set_up())
		return false;
	for (int i = 0; i < ARRAY_SIZE(receives); i++)
		receives[i] = post_recv(server, NULL);
	ib_drain_qp(server->id->qp);
	for (int i = 0; i < ARRAY_SIZE(receives); i++)
		if (!expect(receives[i] &&
			    completion_done(&receives[i]->done)) ||
		    !expect(receives[i]->wc.status == IB_WC_WR_FLUSH_ERR))
			return false;
	return expect(register_area(server, far, ALL_ACCESS) ==
		      IB_WC_WR_FLUSH_ERR);
}

static bool test_client_gone(long unused)
{
	struct op *receive;

	if (!pair_request(&pair))
		return false;
	receive = post_recv(server, NULL);
	end_destroy(client);
	msleep(500);
	return expect(!end_accept(server)) &&
	       expect(wait_for_completion_timeout(&server->cm_event,
						  PATIENCE)) &&
	       await(server, RDMA_CM_EVENT_DISCONNECTED) &&
	       expect(outcome(server, receive) == IB_WC_WR_FLUSH_ERR);
}

static bool test_vectors(long unused)
{
	int cpus[2];

	pair.context = IB_POLL_WORKQUEUE;
	for (pair.vector = 0; pair.vector < ARRAY_SIZE(cpus); pair.vector++) {
		if (!set_up() || !write_and_read())
			return false;
		cpus[pair.vector] = client->ops[0].cpu;
		if (!expect(client->ops[1].cpu == cpus[pair.vector]) ||
		    !expect(server->ops[0].cpu == cpus[pair.vector]))
			return false;
		pair_destroy(&pair);
	}
	return expect(cpus[0] != cpus[1]);
}

static bool set_up_on_cpu_1(void)
{
	pair.context = IB_POLL_WORKQUEUE;
	pair.vector = 1;
	return set_up() && write_and_read();
}

/* A real-time thread holds that CPU, but for a moment in each second. */
static bool test_prompt(long unused)
{
	if (!set_up_on_cpu_1())
		return false;
	for (int i = 0; i < 10; i++) {
		unsigned long start;

		msleep(170);
		start = jiffies;
		if (!expect(!read_far(far->mr->iova, far->mr->rkey)) ||
		    !expect(jiffies - start < HZ / 4))
			return false;
	}
	return true;
}

/* That CPU is isolated. */
static bool test_elsewhere(long unused)
{
	return set_up_on_cpu_1() && expect(client->ops[0].cpu != 1) &&
	       expect(client->ops[1].cpu != 1);
}

static const struct {
	const char *name;
	bool (*run)(long arg);
	long arg;
} cases[] = {
	{ "polling/direct", test_context, IB_POLL_DIRECT },
	{ "polling/softirq", test_context, IB_POLL_SOFTIRQ },
	{ "polling/workqueue", test_context, IB_POLL_WORKQUEUE },
	{ "polling/unbound", test_context, IB_POLL_UNBOUND_WORKQUEUE },
	{ "cpus/vectors", test_vectors },
	{ "cpus/prompt", test_prompt },
	{ "cpus/elsewhere", test_elsewhere },
	{ "register/again", test_register_again },
	{ "register/behind-send", test_register_behind_send },
	{ "register/other-pd", test_other_pd },
	{ "refused/dma-key", test_misuse, DMA_KEY },
	{ "refused/stale-key", test_misuse, STALE_KEY },
	{ "refused/invalidated", test_misuse, INVALIDATED },
	{ "refused/beyond-end", test_misuse, BEYOND_END },
	{ "refused/no-rights", test_misuse, NO_RIGHTS },
	{ "invalidate/send", test_send_invalidate },
	{ "invalidate/send-wrong-key", test_send_invalidate, 1 },
	{ "invalidate/read", test_read_invalidate },
	{ "atomic", test_atomic },
	{ "slab/send", test_slab },
	{ "slab/inline", test_slab, true },
	{ "drain", test_drain },
	{ "accept/client-gone", test_client_gone },
};

static int run_named(const char *name)
{
	for (int i = 0; i < ARRAY_SIZE(cases); i++) {
		bool passed;

		if (strcmp(name, cases[i].name))
			continue;
		passed = cases[i].run(cases[i].arg);
		pair_destroy(&pair);
		return passed ? 0 : -EIO;
	}
	return -ENOENT;
}

static int run(const char *text, const struct kernel_param *param)
{
	char name[32], address[INET6_ADDRSTRLEN];
	int client_fd, server_fd, err = -EINVAL;

	if (sscanf(text, "%31s %d %d %47s", name, &client_fd, &server_fd,
		   address) != 4)
		return err;
	pair.client_net = get_net_ns_by_fd(client_fd);
	pair.server_net = get_net_ns_by_fd(server_fd);
	pair.context = IB_POLL_SOFTIRQ;
	pair.vector = 0;
	source = kmalloc(AREA_SIZE, GFP_KERNEL);
	sink = kmalloc(AREA_SIZE, GFP_KERNEL);

	if (source && sink && !IS_ERR(pair.client_net) &&
	    !IS_ERR(pair.server_net) &&
	    !inet_pton_with_scope(pair.server_net, AF_UNSPEC, address, "7476",
				  &pair.address))
		err = run_named(name);

	kfree(source);
	kfree(sink);
	if (!IS_ERR(pair.client_net))
		put_net(pair.client_net);
	if (!IS_ERR(pair.server_net))
		put_net(pair.server_net);
	return err;
}

static int list(char *text, const struct kernel_param *param)
{
	int length = 0;

	for (int i = 0; i < ARRAY_SIZE(cases); i++)
		length += scnprintf(text + length, PAGE_SIZE - length, "%s\n",
				    cases[i].name);
	return length;
}

static const struct kernel_param_ops run_ops = { .set = run, .get = list };
module_param_cb(run, &run_ops, NULL, 0600);

MODULE_DESCRIPTION("Tests of weft's verbs for kernel consumers");
MODULE_LICENSE("Dual BSD/GPL");
