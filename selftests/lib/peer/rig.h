/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A weft end and the scripted peer, joined over the veth pair. */
#ifndef SELFTESTS_PEER_RIG_H
#define SELFTESTS_PEER_RIG_H

#include "lib/verbs.h"
#include "network.h"
#include "peer.h"

#define WEFT_HOST HOST_A
#define PEER_HOST HOST_B

/* The peer has no memory. This is where tests pretend that it is. */
#define PEER_STAG 0x5ca1ab1e
#define PEER_OFFSET 0x1122334455667000

enum role {
	PEER_RESPONDS,
	PEER_INITIATES
};

/* Two rows of a case table. test_arg() is the role, plus any @even number. */
#define BOTH_ROLES_PLUS(name, run, even)                              \
	ROWS({ name "/weft-initiates", run, (even) + PEER_RESPONDS }, \
	     { name "/weft-responds", run, (even) + PEER_INITIATES })
#define BOTH_ROLES(name, run) BOTH_ROLES_PLUS(name, run, 0)

struct rig_options {
	enum role role;
	const struct profile *profile; /* MODEL_RFC */
	int family; /* AF_INET */
	int receive_buffer; /* of the peer's socket */
	struct end_options weft;
};

struct rig {
	struct rig_options options;
	struct profile profile;
	struct peer *peer; /* a new one for each TCP connection */
	struct end *weft;
	struct end *weft_listener; /* if the peer initiates */
	int peer_listener; /* if it responds */
	union address peer_address;
};

/* These take the members of struct rig_options, starting with the role. */
#define rig_connect(...) rig_complete(rig_open(__VA_ARGS__))
/* Stops once TCP has connected, for a test to go on by itself. */
#define rig_open(...) rig_open_with((struct rig_options){ .role = __VA_ARGS__ })

struct rig *rig_open_with(struct rig_options options);
/* All of set-up as the profile does it, with any fallback and the RTR. */
struct rig *rig_complete(struct rig *rig);

/* The steps of that. Takes or makes a further TCP connection. */
void rig_redial(struct rig *rig);
/* Once the peer has said its start frame: both ends come up, short of an RTR. */
void rig_establish(struct rig *rig);
void rig_exchange_rtr(struct rig *rig);
/* Says @start in place of the profile's own, and then does those two. */
void rig_complete_with(struct rig *rig, struct start start);
/* The profile's own, after hearing the request if it is to be a reply. */
struct start rig_start_frame(struct rig *rig);

/* One of the weft link's settings, until the case ends. */
void weft_set(const char *name, const char *value);
struct ibv_qp_attr weft_attributes(const struct rig *rig);
/* Set-up fails with this event and status, and nothing follows it. */
void expect_setup_failure(struct rig *rig, enum rdma_cm_event_type type,
			  int status);

/* In traffic.c: one message, with every byte checked where it arrives. */
void weft_sends(struct rig *rig, size_t size);
void weft_writes(struct rig *rig, size_t size);
void weft_reads(struct rig *rig, size_t size);
void peer_sends(struct rig *rig, size_t size);
void peer_writes(struct rig *rig, size_t size);
void peer_reads(struct rig *rig, size_t size);
/* All six. */
void exchange_all(struct rig *rig, size_t size);
/* A Send each way, the initiator's first. */
void exchange_sends(struct rig *rig);
/* weft has more Reads to do than @depth, and keeps just that many going. */
void weft_fills_depth(struct rig *rig, unsigned int depth);
/* The peer has @depth Reads going at once, and all are answered. */
void peer_fills_depth(struct rig *rig, unsigned int depth);

/* A pattern that lasts until the next call. */
const uint8_t *pattern(size_t size, uint64_t seed);
/* Signalled, and aimed at the peer's memory if it is a Read or Write. */
struct ibv_send_wr wr_to_peer(enum ibv_wr_opcode opcode, struct buffer *local);
struct read_request read_of(const struct buffer *buffer);
/* The next message is a Send of that pattern. */
void peer_takes_send(struct peer *peer, size_t size, uint64_t seed);

#endif /* SELFTESTS_PEER_RIG_H */
