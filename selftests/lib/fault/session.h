/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A client and a server, each in a process of its own, that check every byte
 * and account for every request. Either may lose its connection, its link or
 * its peer at any moment. Only wrong data or a wrong completion fails them.
 */
#ifndef SELFTESTS_FAULT_SESSION_H
#define SELFTESTS_FAULT_SESSION_H

#include <sys/types.h>

#include "lib/verbs.h"

enum stage {
	NEVER,
	ADDRESSED, /* resolved, or listening */
	ASKED, /* the request is sent, or has come */
	ANSWERED, /* the reply has come, or is sent */
	UNDER_WAY,
	LEAVING, /* disconnecting, or waiting for that */
	STAGES
};

/* A session's is the worse of its two ends'. */
enum outcome {
	FINISHED,
	BROKEN,
	KILLED
};

struct script {
	uint64_t seed;
	enum way_to_connect way;
	/* Without rdma_cm: a request waits seconds for the peer, not minutes. */
	bool impatient;
	unsigned int rounds; /* or zero, to go on until the session is ended */
	enum stage die_at[2]; /* by SIGKILL, for each host */
};

/* Sent as private data, or else left in the session. */
struct mailbox_name {
	uint64_t address;
	uint32_t key;
};

/* In memory that all three processes share. */
struct session {
	struct script script;
	pid_t pids[2];
	volatile in_port_t port;
	volatile bool answered; /* the client has had its ESTABLISHED */
	/* Without rdma_cm, in place of the programs' own exchange. */
	struct mailbox_name mailboxes[2];
	volatile uint32_t qp_numbers[2];
	volatile bool ending, gone[2];
	volatile unsigned int rounds_done[2];
};

struct session *session_start(struct script script);
/* Waits until each end has done that many more rounds. */
void session_advance(struct session *session, unsigned int rounds);
void session_kill(struct session *session, enum host host);
/* Ends an endless one. Waits for both processes, and frees the session. */
enum outcome session_end(struct session *session);
/* A short session, which must finish. */
void expect_healthy(void);

void reach_stage(struct session *session, enum host host, enum stage stage);
uint64_t scramble(uint64_t value);

#endif /* SELFTESTS_FAULT_SESSION_H */
