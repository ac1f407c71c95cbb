/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Connections with both ends in this one process, mostly through rdma_cm. */
#ifndef SELFTESTS_PAIR_H
#define SELFTESTS_PAIR_H

#include <rdma/rdma_cma.h>

#include "host.h"

/* Long enough for anything that is due, even in a loaded, emulated guest. */
#define PATIENCE_MS (30000 * slowdown())

/* In options a zero asks for the default, and this asks for zero. */
#define NONE (-1)

struct end;

struct end_options {
	enum ibv_qp_type type; /* RC */
	int send_wr, recv_wr; /* 64 */
	int sge; /* 1 */
	int inline_bytes; /* 0 */
	int ord, ird; /* 8 Reads outstanding from this end, and towards it */
	int cq_size; /* room for all requests */
	int srq_wr; /* if set, the QP receives through a new SRQ */
	bool signal_all;
	/* Use this end's PD, CQ and SRQ in place of new ones. */
	const struct end *share;
	/* Makes the PD, CQ and QP in place of the usual ones. */
	void (*create)(struct end *end);
	const void *private_data;
	uint8_t private_size;
};

/* A copy, which stays valid after the event is acknowledged. */
struct cm_event {
	enum rdma_cm_event_type type;
	int status;
	struct rdma_cm_id *id;
	uint8_t initiator_depth, responder_resources;
	uint8_t private_size;
	uint8_t private_data[UINT8_MAX];
};

/* One end of a connection, or a listener. Its id has a channel of its own. */
struct end {
	enum host host;
	struct end_options options; /* with the defaults filled in */
	struct rdma_cm_id *id;
	struct ibv_context *verbs; /* if it has no id */
	struct cm_event event; /* the latest */
	struct ibv_pd *pd;
	struct ibv_cq *cq; /* for both queues */
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_qp_cap cap; /* as granted */
};

struct pair_options {
	int family; /* AF_INET */
	struct end_options client, server;
	/*
	 * Unless peer-to-peer mode was agreed, an iWARP responder sends nothing
	 * until the initiator has (RFC 5044, 7.1.2). So the client opens with
	 * one Send, which the server consumes. This leaves that out.
	 */
	bool no_greeting;
};

struct pair {
	struct end *client, *server, *listener;
};

/* The ways to connect, which are the values of WEFT_CONNECT. */
enum way_to_connect {
	BY_RDMA_CM,
	BY_MODIFY_QP
};

enum way_to_connect way_to_connect(void);

/* Only then are QPs iWARP's. Otherwise they follow InfiniBand's rules. */
static inline bool connects_by_iw_cm(void)
{
	return way_to_connect() == BY_RDMA_CM && !links_are_roce();
}

/*
 * A client on HOST_A connected to a server on HOST_B. @options may be NULL.
 * Without rdma_cm, there is no listener and the ends have no ids.
 */
struct pair pair_connect(const struct pair_options *options);
void pair_destroy(struct pair *pair);

/* The steps of pair_connect(), in order. None waits for the peer's answer. */
struct end *end_listen(enum host host, int family);
struct end *end_resolve(enum host host, const struct sockaddr *to);
void end_create_qp(struct end *end, const struct end_options *options);
void end_connect(struct end *end);
struct end *end_take_request(struct end *listener);
void end_accept(struct end *end);
/* One Send, which also shows that all earlier Writes from @from have landed. */
void end_greet(struct end *from, struct end *to);

/* An unbound id, for tests that make their own rdma_cm calls. */
struct end *end_new(enum host host);
/* No id, and a new QP: see rendezvous.h. */
struct end *end_open(enum host host, const struct end_options *options);
/* For a test that has to survive a link that is not there: NULL if so. */
struct ibv_context *open_link(enum host host);
/* Its buffers must have been freed, and the ends that share it destroyed. */
void end_destroy(struct end *end);

struct ibv_context *end_context(const struct end *end);
struct ibv_device_attr end_device(const struct end *end);
enum ibv_qp_state end_state(const struct end *end);

#endif /* SELFTESTS_PAIR_H */
