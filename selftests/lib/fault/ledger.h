/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One end's traffic, and its account of what was posted and has completed. */
#ifndef SELFTESTS_FAULT_LEDGER_H
#define SELFTESTS_FAULT_LEDGER_H

#include "session.h"

/* Longer than any of weft's own timeouts. */
#define STUCK_MS (70000 + PATIENCE_MS)
#define READ_DEPTH 4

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

/*
 * Creates the QP, on @id if there is one, and posts its receives. Returns false
 * if a verb fails.
 */
bool ledger_open(struct ledger *ledger, struct ibv_context *verbs,
		 struct rdma_cm_id *id);
/* Posts and reaps until the session has finished, or cannot. */
void ledger_exchange(struct ledger *ledger);
/* Flushes what is left, where no disconnection does. */
/* The QP's timeout and retry_cnt, where InfiniBand's rules apply. */
uint8_t ledger_timeout(const struct ledger *ledger);
uint8_t ledger_retries(const struct ledger *ledger);
void ledger_fail_qp(struct ledger *ledger);
/* Waits for all that was posted, and for nothing else, to have completed. */
void ledger_settle(struct ledger *ledger);

/* One end's life up to its settling, in each way to connect. */
void act_with_rdma_cm(struct ledger *ledger);
void act_with_modify_qp(struct ledger *ledger);

static inline void ledger_pass(struct ledger *ledger, enum stage stage)
{
	reach_stage(ledger->session, ledger->host, stage);
}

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
