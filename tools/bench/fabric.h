/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef FABRIC_H
#define FABRIC_H

#include "endpoint.h"

/* A note is a small Send whose arrival is all its meaning. */
enum kind {
	MESSAGE_OUT,
	MESSAGE_IN,
	NOTE_OUT,
	NOTE_IN,
	KINDS
};

struct conn {
	struct rdma_cm_id *id;
	uint32_t index;
	uint64_t posted[KINDS];
	uint64_t done[KINDS];
};

/* An end's connections, with their memory and counters. */
struct fabric {
	struct endpoint endpoint;
	struct run *run;
	void (*role)(struct fabric *fabric, struct conn *conn);
	struct conn *conns;
	uint64_t outstanding;
	bool armed;
	uint32_t lkeys[KINDS];
	uint32_t note[2]; /* one to send from, one to receive into */
	uint64_t remote_addr;
	uint32_t rkey;
};

/* fabric.c */
void fabric_open(struct run *run);
void fabric_prepare(struct run *run);
void fabric_close(struct run *run);

/* queue.c */
void send_up_to(struct fabric *fabric, struct conn *conn, enum kind kind,
		enum ibv_wr_opcode opcode, uint64_t total);
void receive_up_to(struct fabric *fabric, struct conn *conn, enum kind kind,
		   uint64_t total);
void queues_start(struct fabric *fabric);
void queues_drive(struct run *run);

#endif /* FABRIC_H */
