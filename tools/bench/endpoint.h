/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef ENDPOINT_H
#define ENDPOINT_H

#include <rdma/rdma_cma.h>

#include "bench.h"

/* Room on every queue for credits and receipts, beside the messages. */
#define NOTE_DEPTH 3

/* What all of an end's connections share. Made when the device is known. */
struct endpoint {
	struct run *run;
	struct rdma_event_channel *events;
	struct rdma_cm_id *listener;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp_cap cap;
	uint8_t read_depth;
};

/* @tag is the private data of a connect, which the accept echoes. */
struct cm_event {
	enum rdma_cm_event_type type;
	struct rdma_cm_id *id;
	uint64_t tag;
};

void endpoint_open(struct endpoint *endpoint, struct run *run);
struct cm_event endpoint_next_event(struct endpoint *endpoint);
void endpoint_unexpected(struct cm_event event) __attribute__((__noreturn__));
struct cm_event endpoint_expect(struct endpoint *endpoint,
				enum rdma_cm_event_type type);
struct rdma_cm_id *endpoint_connect(struct endpoint *endpoint, uint64_t tag);
void endpoint_accept(struct endpoint *endpoint, struct cm_event request,
		     uint64_t tag);
void endpoint_drop(struct rdma_cm_id *id);

#endif /* ENDPOINT_H */
