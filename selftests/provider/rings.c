// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the provider writes to the rings, reads from them, and rings for. */
#include <pthread.h>
#include <string.h>
#include <time.h>

#include "provider/lib/mock.h"

#define THREADS 8
#define POSTS_PER_THREAD (WEFT_MAX_QP_WR / THREADS)

static struct ibv_sge word = { .addr = 0x1000, .length = 8, .lkey = 5 };

static int post(struct ibv_qp *qp, struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad = NULL;
	int err = ibv_post_send(qp, &wr, &bad);

	expect(bad == (err ? &wr : NULL));
	return err;
}

static int post_empty(struct ibv_qp *qp)
{
	return post(qp, (struct ibv_send_wr){ .opcode = IBV_WR_SEND });
}

/* Every opcode in order, with the values that build_every_opcode() uses. */
static void post_every_opcode(struct ibv_qp *qp, struct ibv_mw *mw,
			      const struct ibv_mw_bind_info *info)
{
	for (int opcode = 0; opcode < WEFT_WR_USER_END; opcode++) {
		struct ibv_send_wr wr = {
			.wr_id = 9,
			.opcode = opcode,
			.send_flags = IBV_SEND_SIGNALED,
			.sg_list = &word,
			.num_sge = 1,
			.invalidate_rkey = 1,
			.wr.rdma = { .remote_addr = 3, .rkey = 2 },
			.bind_mw = { mw, 1, *info },
		};

		if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
		    opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
			wr.wr.atomic = (typeof(wr.wr.atomic)){ 3, 6, 7, 2 };
		expect_ok(post(qp, wr));
	}
}

static void build_every_opcode(struct ibv_qp_ex *qp, struct ibv_mw *mw,
			       const struct ibv_mw_bind_info *info)
{
	ibv_wr_start(qp);
	qp->wr_id = 9;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_rdma_write(qp, 2, 3);
	ibv_wr_set_sge(qp, word.lkey, word.addr, word.length);
	ibv_wr_rdma_write_imm(qp, 2, 3, 1);
	ibv_wr_set_sge_list(qp, 1, &word);
	ibv_wr_send(qp);
	ibv_wr_set_sge_list(qp, 1, &word);
	ibv_wr_send_imm(qp, 1);
	ibv_wr_set_sge_list(qp, 1, &word);
	ibv_wr_rdma_read(qp, 2, 3);
	ibv_wr_set_sge_list(qp, 1, &word);
	ibv_wr_atomic_cmp_swp(qp, 2, 3, 6, 7);
	ibv_wr_set_sge_list(qp, 1, &word);
	ibv_wr_atomic_fetch_add(qp, 2, 3, 6);
	ibv_wr_set_sge_list(qp, 1, &word);
	ibv_wr_local_inv(qp, 1);
	ibv_wr_bind_mw(qp, mw, 1, info);
	ibv_wr_send_inv(qp, 1);
	ibv_wr_set_sge_list(qp, 1, &word);
	expect_ok(ibv_wr_complete(qp));
}

static void test_opcodes(void)
{
	static const struct {
		uint32_t count, key, remote_addr, rkey, first, second;
	} wanted[WEFT_WR_USER_END] = {
		[WEFT_WR_WRITE] = { 1, 0, 3, 2, 0, 0 },
		[WEFT_WR_WRITE_IMM] = { 1, 1, 3, 2, 0, 0 },
		[WEFT_WR_SEND] = { 1, 0, 0, 0, 0, 0 },
		[WEFT_WR_SEND_IMM] = { 1, 1, 0, 0, 0, 0 },
		[WEFT_WR_READ] = { 1, 0, 3, 2, 0, 0 },
		[WEFT_WR_CMP_SWAP] = { 1, 0, 3, 2, 6, 7 },
		[WEFT_WR_FETCH_ADD] = { 1, 0, 3, 2, 6, 0 },
		[WEFT_WR_LOCAL_INV] = { 0, 1, 0, 0, 0, 0 },
		[WEFT_WR_BIND_MW] = { 0, 1, 3, MOCK_KEY, 6, 0 },
		[WEFT_WR_SEND_INV] = { 1, 1, 0, 0, 0, 0 },
	};
	struct rig rig = rig_create(16);
	struct ibv_mw *mw = ibv_alloc_mw(rig.pd, IBV_MW_TYPE_2);
	struct ibv_mr mr = { .lkey = 5 };
	struct ibv_mw_bind_info info = { &mr, 3, 6, IBV_ACCESS_REMOTE_READ };

	if (test_arg())
		build_every_opcode(ibv_qp_to_qp_ex(rig.qp), mw, &info);
	else
		post_every_opcode(rig.qp, mw, &info);
	expect_eq(ring_header(rig.sq)->head, WEFT_WR_USER_END);
	for (int i = 0; i < WEFT_WR_USER_END; i++) {
		struct weft_send_entry *entry = ring_entry(rig.sq, i);

		doing("checking opcode %d", i);
		expect(entry->wr_id == 9 && entry->opcode == i);
		expect_eq(entry->flags, WEFT_SEND_SIGNALED);
		expect_eq(entry->count, wanted[i].count);
		expect_eq(entry->key, wanted[i].key);
		expect_eq(entry->remote_addr, wanted[i].remote_addr);
		expect_eq(entry->rkey, wanted[i].rkey);
		expect_eq(entry->atomic.compare_add, wanted[i].first);
		if (i == WEFT_WR_BIND_MW)
			expect(entry->bind.lkey == mr.lkey &&
			       entry->bind.access == info.mw_access_flags);
		else
			expect_eq(entry->atomic.swap, wanted[i].second);
		expect(!entry->count ||
		       !memcmp(entry->sge, &word, sizeof(word)));
	}
}

static void test_inline(void)
{
	static const char text[65] = "warp and weft";
	struct rig rig = rig_create(4);
	struct weft_send_entry *entry = ring_entry(rig.sq, 0);
	struct ibv_sge parts[] = { { (uintptr_t)text, 5, 0 },
				   { (uintptr_t)text + 5, 59, 0 } };
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_INLINE,
		.sg_list = parts,
		.num_sge = 2,
	};

	expect_ok(post(rig.qp, wr));
	expect(entry->flags == WEFT_SEND_INLINE && entry->count == 64);
	expect(!memcmp(entry->sge, text, 64));
	parts[1].length++;
	expect_eq(post(rig.qp, wr), EINVAL);
	wr.opcode = IBV_WR_RDMA_READ;
	expect_ok(post(rig.qp, wr));
	entry = ring_entry(rig.sq, 1);
	expect(!entry->flags && entry->count == 2);
}

static void test_bad_sends(void)
{
	struct rig rig = rig_create(4);
	struct weft_ring_header *sq = ring_header(rig.sq);
	struct ibv_send_wr wr = { .opcode = IBV_WR_TSO, .sg_list = &word };

	expect_eq(post(rig.qp, wr), EOPNOTSUPP);
	wr.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
	expect_eq(post(rig.qp, wr), EINVAL);
	wr.opcode = IBV_WR_BIND_MW;
	wr.bind_mw.mw = ibv_alloc_mw(rig.pd, IBV_MW_TYPE_1);
	expect_eq(post(rig.qp, wr), EINVAL);
	wr.opcode = IBV_WR_SEND_WITH_IMM;
	wr.num_sge = -1;
	expect_eq(post(rig.qp, wr), EINVAL);
	wr.num_sge = 0;
	sq->status |= WEFT_RING_NO_SEND_IMM;
	expect_eq(post(rig.qp, wr), EOPNOTSUPP);
	sq->status = 0;
	expect_eq(post_empty(rig.qp), EINVAL);
	sq->status = WEFT_RING_OPEN | WEFT_RING_DEAD;
	expect_eq(post_empty(rig.qp), EIO);
	expect_eq(sq->head, 0);
}

static void test_bad_batches(void)
{
	struct rig rig = rig_create(1);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(rig.qp);

	ibv_wr_start(qp);
	ibv_wr_send(qp);
	ibv_wr_abort(qp);

	ibv_wr_start(qp);
	ibv_wr_atomic_fetch_add(qp, 0, 0, 1);
	expect_eq(ibv_wr_complete(qp), EINVAL);

	ibv_wr_start(qp);
	ibv_wr_rdma_read(qp, 0, 0);
	ibv_wr_set_inline_data(qp, &word, 1);
	expect_eq(ibv_wr_complete(qp), EINVAL);

	ibv_wr_start(qp);
	ibv_wr_send(qp);
	ibv_wr_send(qp);
	ibv_wr_set_sge_list(qp, 1, &word);
	expect_eq(ibv_wr_complete(qp), ENOMEM);
	expect_eq(ring_header(rig.sq)->head, 0);
}

static void test_receives(void)
{
	struct rig rig = rig_create(2);
	struct weft_ring_header *rq = ring_header(rig.rq);
	struct weft_recv_entry *entry = ring_entry(rig.rq, 0);
	struct ibv_recv_wr *bad, wr[] = { { 1, &wr[1], NULL, 0 },
					  { 2, &wr[2], &word, 1 },
					  { 3, NULL, NULL, 0 } };

	rq->head = UINT32_MAX;
	rq->tail = UINT32_MAX;
	rq->wake = WEFT_WAKE_ANY;
	expect_eq(ibv_post_recv(rig.qp, wr, &bad), ENOMEM);
	expect(bad == &wr[2] && rq->head == 1 && rq->wake);
	expect(entry->wr_id == 2 && entry->count == 1);
	expect_eq(entry->sge[0].lkey, word.lkey);
	expect_doorbells("recv 1");

	rq->tail = 1;
	wr[0].num_sge = 3;
	expect_eq(ibv_post_recv(rig.qp, wr, &bad), EINVAL);
	expect_doorbells("");
}

static const struct weft_cq_entry completion = {
	.wr_id = 1,
	.timestamp = 2,
	.byte_len = 3,
	.imm = 4,
	.qp_num = 5,
	.status = IBV_WC_WR_FLUSH_ERR,
	.opcode = IBV_WC_RECV,
	.flags = IBV_WC_WITH_IMM,
};

static void test_poll(void)
{
	struct rig rig = rig_create(1);
	struct ibv_wc wc[4];

	for (int i = 0; i < 3; i++)
		ring_complete(rig.cq_ring, completion);
	ring_header(rig.cq_ring)->status = WEFT_RING_DEAD;
	expect_eq(ibv_poll_cq(rig.cq, 1, wc), 1);
	expect_eq(ibv_poll_cq(rig.cq, 4, wc), 2);
	expect(wc[1].wr_id == 1 && wc[1].byte_len == 3 && wc[1].imm_data == 4 &&
	       wc[1].qp_num == 5 && wc[1].status == IBV_WC_WR_FLUSH_ERR &&
	       wc[1].opcode == IBV_WC_RECV &&
	       wc[1].wc_flags == IBV_WC_WITH_IMM);
	expect_eq(ring_header(rig.cq_ring)->tail, 3);
	expect_eq(ibv_poll_cq(rig.cq, 4, wc), -EIO);
}

static void test_poll_ex(void)
{
	struct ibv_cq_init_attr_ex init = { .cqe = 2 };
	struct ibv_cq_ex *cq = ibv_create_cq_ex(mock_open(), &init);
	struct weft_cq_entry now = { .timestamp = now_ms() * 1000000 };
	struct ibv_poll_cq_attr attr = {};
	uint64_t wallclock;

	expect_eq(ibv_start_poll(cq, &attr), ENOENT);
	ring_complete(kernel.data.ring, completion);
	ring_complete(kernel.data.ring, now);
	expect_ok(ibv_start_poll(cq, &attr));
	expect(cq->wr_id == 1 && cq->status == IBV_WC_WR_FLUSH_ERR);
	expect(ibv_wc_read_completion_ts(cq) == 2 &&
	       ibv_wc_read_byte_len(cq) == 3 && ibv_wc_read_imm_data(cq) == 4 &&
	       ibv_wc_read_qp_num(cq) == 5 &&
	       ibv_wc_read_opcode(cq) == IBV_WC_RECV &&
	       ibv_wc_read_wc_flags(cq) == IBV_WC_WITH_IMM);
	expect_ok(ibv_req_notify_cq(ibv_cq_ex_to_cq(cq), 0));
	expect_ok(ibv_next_poll(cq));
	wallclock = ibv_wc_read_completion_wallclock_ns(cq);
	expect_between(time(NULL) - (time_t)(wallclock / 1000000000), -1, 10);
	expect_eq(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);

	ring_header(kernel.data.ring)->status = WEFT_RING_DEAD;
	expect_eq(ibv_start_poll(cq, &attr), EIO);
}

static void post_twice(struct rig *rig)
{
	ring_header(rig->sq)->wake = WEFT_WAKE_ANY;
	expect_ok(post_empty(rig->qp));
	expect_ok(post_empty(rig->qp));
}

static void test_burst(void)
{
	struct rig rig = rig_create(8);
	struct ibv_wc wc;

	post_twice(&rig);
	expect_doorbells("send 1, more 1");
	ring_complete(rig.cq_ring, completion);
	ring_complete(rig.cq_ring, completion);
	expect_eq(ibv_poll_cq(rig.cq, 1, &wc), 1);
	expect_ok(post_empty(rig.qp));
	expect_doorbells("more 1");

	/* Emptying the CQ ends the burst, and finding it empty flushes. */
	expect_eq(ibv_poll_cq(rig.cq, 1, &wc), 1);
	post_twice(&rig);
	expect_doorbells("send 1, more 1");
	expect_eq(ibv_poll_cq(rig.cq, 1, &wc), 0);
	expect_eq(ibv_poll_cq(rig.cq, 1, &wc), 0);
	expect_doorbells("send 1");

	post_twice(&rig);
	expect_ok(ibv_req_notify_cq(rig.cq, 0));
	expect_doorbells("send 1, more 1, send 1");

	ring_header(rig.sq)->wake = 0;
	expect_ok(post_empty(rig.qp));
	expect_doorbells("");
	expect_eq(post_empty(rig.qp), ENOMEM);
	expect_doorbells("send 1");
}

static void test_burst_in_a_stream(void)
{
	struct rig rig = rig_create(8);
	struct ibv_wc wc[4];

	kernel.never_holds = true;
	post_twice(&rig);
	ring_complete(rig.cq_ring, completion);
	ring_complete(rig.cq_ring, completion);
	expect_eq(ibv_poll_cq(rig.cq, ARRAY_SIZE(wc), wc), 2);
	expect_ok(post_empty(rig.qp));
	expect_ok(ibv_req_notify_cq(rig.cq, 0));
	expect_doorbells("send 1, more 1, more 1");
}

static void test_burst_of_many_qps(void)
{
	struct rig rig = rig_create(2);

	for (int i = 0; i < 8; i++) {
		post_twice(&rig);
		rig_add_qp(&rig, 2);
	}
	*kernel.doorbells = 0;
	post_twice(&rig);
	expect_doorbells("send 9, more 9");
	expect_ok(ibv_req_notify_cq(rig.cq, 0));
	expect_doorbells(
		"send 1, send 2, send 3, send 4, send 5, send 6, send 7, send 8, send 9");
}

static void test_burst_of_closed_context(void)
{
	struct rig closed = rig_create(2), open;

	post_twice(&closed);
	expect_ok(ibv_close_device(closed.context));
	open = rig_create(2);
	expect_ok(ibv_req_notify_cq(open.cq, 0));
	expect_doorbells("send 1, more 1");
}

static void *poster(void *qp)
{
	for (int i = 0; i < POSTS_PER_THREAD; i++)
		expect_ok(post(qp, (struct ibv_send_wr){ .wr_id = 1 }));
	return NULL;
}

static void test_threads(void)
{
	struct rig rig = rig_create(WEFT_MAX_QP_WR);
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		expect_ok(pthread_create(threads + i, NULL, poster, rig.qp));
	for (int i = 0; i < THREADS; i++)
		expect_ok(pthread_join(threads[i], NULL));
	expect_eq(ring_header(rig.sq)->head, WEFT_MAX_QP_WR);
	for (int i = 0; i < WEFT_MAX_QP_WR; i++)
		expect(((struct weft_send_entry *)ring_entry(rig.sq, i))->wr_id);
}

static const struct test_case cases[] = {
	{ .name = "opcodes", .run = test_opcodes },
	{ .name = "opcodes_ex", .run = test_opcodes, .arg = true },
	{ .name = "inline", .run = test_inline },
	{ .name = "bad_sends", .run = test_bad_sends },
	{ .name = "bad_batches", .run = test_bad_batches },
	{ .name = "receives", .run = test_receives },
	{ .name = "poll", .run = test_poll },
	{ .name = "poll_ex", .run = test_poll_ex },
	{ .name = "burst", .run = test_burst },
	{ .name = "burst_in_a_stream", .run = test_burst_in_a_stream },
	{ .name = "burst_of_many_qps", .run = test_burst_of_many_qps },
	{ .name = "burst_of_closed_context",
	  .run = test_burst_of_closed_context },
	{ .name = "threads", .run = test_threads },
};

int main(int argc, char **argv)
{
	return ktap_main(cases, ARRAY_SIZE(cases), argc, argv);
}
