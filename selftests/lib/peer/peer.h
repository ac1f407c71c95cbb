/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An iWARP peer on a plain TCP socket, written from the RFCs. It does only
 * what a test tells it to, and fails the case if what it takes breaks an RFC
 * or a rule of its profile. To send something malformed:
 *
 *	struct frame frame = peer_frame(peer, OP_SEND, "text", 4);
 *
 *	frame.ddp_version = 2;
 *	peer_put(peer, frame);
 *	expect_terminate(peer, CAUSE(LAYER_DDP, 2, 6));
 */
#ifndef SELFTESTS_PEER_PEER_H
#define SELFTESTS_PEER_PEER_H

#include "frame.h"
#include "profile.h"
#include "sock.h"

/* A Terminate's layer, error type and code: RFC 5040 section 4.8. */
#define CAUSE(layer, type, code) ((layer) << 12 | (type) << 8 | (code))
#define LAYER_RDMAP 0
#define LAYER_DDP 1
#define LAYER_MPA 2

#define READ_REQUEST_SIZE 28

struct message {
	enum opcode opcode;
	uint32_t stag;
	uint64_t offset; /* of its first frame */
	uint8_t *data; /* lasts until the next message is taken */
	size_t size;
};

struct terminate {
	uint16_t cause;
	/* The parts that its M, D and R bits announce, or zero and NULL. */
	uint16_t segment_length;
	const uint8_t *ddp_header, *rdmap_header;
};

struct peer {
	int fd;
	struct profile profile;
	bool initiator;
	struct start said, heard;

	/* From peer_settle() on. */
	struct flow out, in;
	uint32_t rtr; /* the types that the reply allows */
	unsigned int ird, ord;
	size_t most_payload; /* in each frame of a message that it sends */
	size_t most_fpdu; /* that it takes: at first the MSS */

	uint32_t messages_out[QUEUES], messages_in[QUEUES];
	size_t longest_fpdu; /* of those taken */
	/* Where each of them began in @in. */
	uint64_t *fpdu_positions;
	size_t fpdu_count;
	struct message message; /* the latest taken */
	struct frame ack; /* likewise */
};

struct peer *peer_new(int fd, const struct profile *profile, bool initiator);

/* Set-up, in negotiate.c. A start frame may be changed before it is said. */
struct start peer_request(const struct peer *peer);
/* Whether the profile replies to the request it has heard, or resets. */
bool peer_would_reply(const struct peer *peer);
struct start peer_reply(const struct peer *peer);
void peer_say(struct peer *peer, struct start start);
const struct start *peer_hear(struct peer *peer);
/* Judges the two start frames, and takes the connection's terms from them. */
void peer_settle(struct peer *peer);
/* The initiator's side and the responder's. Nothing if no RTR is due. */
void peer_send_rtr(struct peer *peer);
/* Returns the type that came. */
uint32_t peer_take_rtr(struct peer *peer);

/* Frames. peer_frame() uses up an MSN if the opcode needs one. */
struct frame peer_frame(struct peer *peer, enum opcode opcode,
			const void *payload, size_t size);
/* Its payload lasts until the next call. */
struct frame peer_read_frame(struct peer *peer, struct read_request read);
void peer_put(struct peer *peer, struct frame frame);
struct frame peer_get_any(struct peer *peer);
/* Passes over Acks, as all that takes a message does. */
struct frame peer_get(struct peer *peer);

/* Messages, in as many frames as they need. */
void peer_send(struct peer *peer, const void *data, size_t size);
void peer_write(struct peer *peer, uint32_t stag, uint64_t offset,
		const void *data, size_t size);
void peer_ask(struct peer *peer, struct read_request read);
void peer_answer(struct peer *peer, struct read_request read, const void *data);
/* With no headers attached. */
void peer_terminate(struct peer *peer, uint16_t cause);
/* An empty Read and its response, by when all before it has been placed. */
void peer_sync(struct peer *peer);

/* Each takes the very next message, which must be of that kind. */
const struct message *peer_take_any(struct peer *peer);
const struct message *peer_take(struct peer *peer, enum opcode opcode);
struct read_request peer_take_read(struct peer *peer);
const struct message *peer_take_response(struct peer *peer,
					 struct read_request read);
struct terminate peer_take_terminate(struct peer *peer);
struct read_request read_request_in(const struct message *message);

/* That Terminate, and then a FIN. */
#define expect_terminate(peer, cause) check_terminate(HERE, peer, cause)

struct terminate check_terminate(const char *where, struct peer *peer,
				 uint16_t cause);

#endif /* SELFTESTS_PEER_PEER_H */
