/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Two connected kernel QPs, one in each of the test's namespaces. */
#ifndef SELFTESTS_CONSUMER_PAIR_H
#define SELFTESTS_CONSUMER_PAIR_H

#include <rdma/rdma_cm.h>

#define PATIENCE (30 * HZ)
#define MAX_OPS 32
#define MAX_AREAS 4
#define AREA_PAGES 5
/* An area starts and ends within a page, so that both edges can be watched. */
#define AREA_OFFSET 1001
#define AREA_SIZE ((AREA_PAGES - 1) * PAGE_SIZE)
#define BLANK 0xa5

#define expect(truth)                                                 \
	({                                                            \
		bool held = (truth);                                  \
		if (!held)                                            \
			pr_notice("weft_consumer: line %d: not %s\n", \
				  __LINE__, #truth);                  \
		held;                                                 \
	})

struct op {
	struct ib_cqe cqe;
	struct completion done;
	struct ib_wc wc;
	int cpu;
};

/* Pages that are not contiguous, and a fast-registration MR mapped over them. */
struct area {
	struct page *pages[AREA_PAGES];
	u8 *mapping;
	u8 *data;
	struct ib_mr *mr;
};

struct end {
	struct pair *pair;
	struct rdma_cm_id *id;
	struct completion cm_event;
	enum rdma_cm_event_type last_event;
	struct ib_pd *pd;
	struct ib_pd *other_pd;
	struct ib_cq *cq;
	struct op ops[MAX_OPS];
	unsigned int op_count;
	struct area areas[MAX_AREAS];
	unsigned int area_count;
};

struct pair {
	struct net *client_net;
	struct net *server_net;
	struct sockaddr_storage address;
	enum ib_poll_context context;
	int vector;
	struct rdma_cm_id *listener;
	struct end client;
	struct end server;
};

bool pair_connect(struct pair *pair);
void pair_destroy(struct pair *pair);

/* Stops once the server has the request, and a QP for it. */
bool pair_request(struct pair *pair);
int end_accept(struct end *end);
bool await(struct end *end, enum rdma_cm_event_type type);
void end_destroy(struct end *end);

struct area *area_new(struct end *end, struct ib_pd *pd);
/* These return NULL if the post fails. A send is always signalled. */
struct op *post_send(struct end *end, struct ib_send_wr *wr,
		     struct ib_sge *sge);
struct op *post_recv(struct end *end, struct ib_sge *sge);
/* Its status, or an error number if there is no completion. */
int outcome(struct end *end, struct op *op);

#endif
