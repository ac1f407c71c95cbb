/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The peer's side of a rendezvous, written from docs/extensions.md alone. Wire
 * values are spelt out, since a change would part new versions of weft from old.
 */
#ifndef SELFTESTS_PEER_MEETING_H
#define SELFTESTS_PEER_MEETING_H

#include "lib/rendezvous.h"
#include "rig.h"

#define SMALL 61

/* Two rows of a case table, and the parts of their test_arg(). */
#define ROLE (test_arg() & 1)
#define HOW (test_arg() >> 1)
#define BOTH(name, run, how) BOTH_ROLES_PLUS(name, run, 2 * (how))

/* In an Ack's offset. */
#define RNR_NAKS(count) ((count) % 256 << 8)
#define READY 0x80
#define WEFT_TIMER 13

/* Among a hello's features. */
#define RECONNECTS 4
#define AT_ONCE 8
#define PEER_TOKEN 0x0123456789abcdef

struct meeting {
	struct end *weft;
	struct ibv_qp_attr path; /* may be changed until the QP moves */
	enum host peer_host;
	int family;
	int listener;
	/* Unless @reconnects, the peer is as release 6291a3e was. */
	bool reconnects, resumes;
	uint64_t weft_token; /* from its latest hello that had a new one */
	struct peer *peer; /* a new one for each TCP connection */
};

/* With weft's QP on @host, and not yet moved. */
struct meeting *meeting_open(enum host host, int family);
/* The peer's request or reply, with a valid hello. */
struct start meeting_start(const struct meeting *meeting);

/* Each makes a connection. weft's start frame is checked, byte for byte. */
struct peer *meeting_dial(struct meeting *meeting, enum host from);
struct peer *meeting_take_dial(struct meeting *meeting);
/* One of those two, with weft's QP moved as far as that needs. */
struct peer *meeting_begin(struct meeting *meeting, enum role role);
/* Says @start, and hears any reply. */
void meeting_say(struct meeting *meeting, struct start start);
/* The opening Acks. weft's QP is then in RTS, and has met the peer. */
struct peer *meeting_finish(struct meeting *meeting);
/* The last three together. */
struct peer *meeting_complete(struct meeting *meeting, enum role role);

struct frame ack_frame(uint32_t count, uint64_t offset);
void peer_ack(struct peer *peer, uint32_t count, uint64_t offset);
/* Takes Acks, and nothing else, until the latest is this one. */
void expect_ack(struct peer *peer, uint32_t count, uint64_t offset);
/* As expect_silence(), but any data may have drawn an Ack. */
void expect_only_acks(struct peer *peer);

#endif /* SELFTESTS_PEER_MEETING_H */
