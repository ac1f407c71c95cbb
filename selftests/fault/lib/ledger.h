/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One end's traffic, and its account of what was posted and has completed. */
#ifndef SELFTESTS_FAULT_LEDGER_H
#define SELFTESTS_FAULT_LEDGER_H

#include "session.h"

/* Sent as private data. */
struct mailbox_name {
	uint64_t address;
	uint32_t key;
};

struct tally {
	uint64_t posted, completed;
	bool failed;
};

struct ledger {
	struct session *session;
	enum host host;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct memory *memory;
	struct mailbox_name ours, theirs;
	struct tally sends, receives;
	uint64_t farewell; /* the number of sends, once the last is posted */
	bool peer_done;
	bool refused; /* a post has failed */
};

/* Creates the QP and posts its receives. Returns false if a verb fails. */
bool ledger_open(struct ledger *ledger, struct rdma_cm_id *id);
void ledger_post(struct ledger *ledger);
/* Takes and checks what has completed, or else waits a little. */
void ledger_reap(struct ledger *ledger);
/* Waits for all that was posted, and for nothing else, to have completed. */
void ledger_settle(struct ledger *ledger);

static inline bool ledger_broken(const struct ledger *ledger)
{
	return ledger->sends.failed || ledger->receives.failed ||
	       ledger->refused;
}

static inline bool ledger_finished(const struct ledger *ledger)
{
	return ledger->peer_done && ledger->farewell && !ledger->sends.failed &&
	       ledger->sends.completed == ledger->farewell;
}

#endif /* SELFTESTS_FAULT_LEDGER_H */
