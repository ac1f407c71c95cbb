// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The Terminate that answers a refused access, as it appears on the wire: RFC
 * 5040 section 4.8, RFC 5041 section 7.2 and RFC 7306 section 8.2.
 */
#include "lib/peer/octets.h"
#include "lib/peer/offence.h"

#define SIZE 64
#define ATOMIC_REQUEST_SIZE 52
#define ALL_RIGHTS                                          \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | \
	 IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

enum mistake {
	KEY,
	ZERO,
	STALE,
	PD,
	RIGHTS,
	ONE_ON,
	BELOW,
	WRAP
};

/* Leaves the region in the connection's memory of what it last used. */
static void use_and_deregister(struct rig *rig, struct buffer *buffer)
{
	peer_ask(rig->peer, read_of(buffer));
	peer_take_response(rig->peer, read_of(buffer));
	expect_ok(ibv_dereg_mr(buffer->mr));
}

/* @right is the one that the access needs. */
static struct buffer *misnamed(struct rig *rig, enum mistake mistake, int right,
			       struct read_request *name)
{
	struct layout layout = { .size = SIZE, .access = ALL_RIGHTS };
	struct end owner = *rig->weft;
	struct buffer *buffer;

	if (mistake == RIGHTS)
		layout.access &= ~right;
	if (mistake == PD)
		owner.pd = expect_ptr(ibv_alloc_pd(owner.id->verbs));
	buffer = buffer_create(&owner, layout);
	*name = read_of(buffer);
	name->source_stag ^= mistake == KEY;
	name->source_offset += mistake == ONE_ON;
	if (mistake == ZERO)
		name->source_stag = 0;
	else if (mistake == STALE)
		use_and_deregister(rig, buffer);
	else if (mistake == BELOW)
		name->source_offset -= sizeof(uint64_t);
	else if (mistake == WRAP)
		name->source_offset = UINT64_MAX;
	return buffer;
}

static void bad_write(enum role role, const struct offence *offence)
{
	struct rig *rig = rig_connect(role);
	struct read_request name;
	struct buffer *buffer = misnamed(rig, offence->how,
					 IBV_ACCESS_REMOTE_WRITE, &name);

	peer_write(rig->peer, name.source_stag, name.source_offset,
		   pattern(SIZE, 1), SIZE);
	expect_refusal(rig, offence);
	expect_blank(buffer);
}

static void bad_read(enum role role, const struct offence *offence)
{
	struct rig *rig = rig_connect(role);
	struct read_request read;

	misnamed(rig, offence->how, IBV_ACCESS_REMOTE_READ, &read);
	peer_ask(rig->peer, read);
	expect_refusal(rig, offence);
}

/* A FetchAdd of one. */
static void bad_atomic(enum role role, const struct offence *offence)
{
	uint8_t body[ATOMIC_REQUEST_SIZE] = {}, *at = body + 8;
	struct rig *rig = rig_connect(role);
	struct read_request name;
	struct buffer *buffer = misnamed(rig, offence->how,
					 IBV_ACCESS_REMOTE_ATOMIC, &name);

	push(&at, 4, name.source_stag);
	push(&at, 8, name.source_offset);
	push(&at, 8, 1);
	peer_put(rig->peer,
		 peer_frame(rig->peer, OP_ATOMIC, body, sizeof(body)));
	expect_refusal(rig, offence);
	expect_blank(buffer);
}

/* In one segment, so that weft cannot answer them as fast as they come. */
static void too_many_reads(enum role role, const struct offence *offence)
{
	struct rig *rig = rig_connect(role, .weft.ird = 2);
	struct read_request read = read_of(buffer_with(rig->weft, SIZE, 1));
	struct peer *peer = rig->peer;
	static uint8_t bytes[FRAME_ROOM];
	const struct message *message;
	const uint8_t *cause;
	int answers = 0;
	size_t size = 0;

	for (int i = 0; i < offence->how; i++) {
		struct frame frame = peer_read_frame(peer, read);

		size += frame_encode(&peer->out, &frame, bytes + size);
	}
	sock_send(peer->fd, bytes, size);
	while ((message = peer_take_any(peer))->opcode == OP_READ_RESPONSE) {
		expect_eq(message->size, SIZE);
		expect_pattern(message->data, SIZE, 1);
		answers++;
	}
	expect_between(answers, 2, offence->how - 1);
	expect_eq(message->opcode, OP_TERMINATE);
	cause = message->data;
	expect_eq(pull(&cause, 2), offence->cause);
	expect_fin(peer->fd);
}

static void too_long(enum role role, const struct offence *offence)
{
	struct rig *rig = rig_connect(role);
	struct buffer *sink = buffer_new(rig->weft, SIZE);

	post_recv(rig->weft, sink);
	peer_send(rig->peer, pattern(SIZE + 1, 1), SIZE + 1);
	expect_refusal(rig, offence);
	expect_status(rig->weft, sink, IBV_WC_LOC_LEN_ERR);
	expect_blank(sink);
}

/*
 * A message of equal frames in one TCP segment, so that they are taken as a series.
 * One of them has a bad CRC, or else they run past the buffer.
 */
static void bad_series(enum role role, const struct offence *offence)
{
	enum opcode opcode = offence->how >> 1;
	bool damaged = offence->how & 1;
	struct rig *rig = rig_connect(role);
	struct buffer *sink = buffer_new(rig->weft, (damaged ? 8 : 4) * SIZE);
	struct frame frame = peer_frame(rig->peer, opcode, NULL, SIZE);
	const uint8_t *data = pattern(8 * SIZE, 1);
	static uint8_t bytes[2 * FRAME_ROOM];
	size_t size = 0;

	if (opcode == OP_SEND) {
		post_recv(rig->weft, sink);
	} else if (opcode == OP_WRITE) {
		frame.stag = sink->mr->rkey;
		frame.offset = sink->sge->addr;
	} else {
		struct read_request read;

		post_wr(rig->weft, wr_to_peer(IBV_WR_RDMA_READ, sink));
		read = peer_take_read(rig->peer);
		frame.stag = read.sink_stag;
		frame.offset = read.sink_offset;
	}
	for (int i = 0; i < 8; i++, frame.offset += SIZE) {
		frame.payload = data + i * SIZE;
		frame.last = i == 7;
		frame.crc_error = damaged && i == 3;
		size += frame_encode(&rig->peer->out, &frame, bytes + size);
	}
	sock_send(rig->peer->fd, bytes, size);
	expect_refusal(rig, offence);
	/* This also finds all that follows the fourth frame untouched. */
	expect_data(sink, 4 * SIZE, 1);
}

static void bad_invalidate(enum role role, const struct offence *offence)
{
	struct rig *rig = rig_connect(role);
	struct frame frame = peer_frame(rig->peer, OP_SEND_INVALIDATE, NULL, 0);
	struct buffer *sink = buffer_new(rig->weft, SIZE);

	post_recv(rig->weft, sink);
	frame.stag = sink->mr->rkey;
	peer_put(rig->peer, frame);
	expect_refusal(rig, offence);
}

static const struct offence offences[] = {
	{ "write/stag", bad_write, KEY, DDP(1, 0) },
	{ "write/stag-0", bad_write, ZERO, DDP(1, 0) },
	{ "write/stale", bad_write, STALE, DDP(1, 0) },
	{ "write/bounds", bad_write, ONE_ON, DDP(1, 1) },
	{ "write/below", bad_write, BELOW, DDP(1, 1) },
	{ "write/pd", bad_write, PD, DDP(1, 2) },
	{ "write/wrap", bad_write, WRAP, DDP(1, 3) },
	{ "write/rights", bad_write, RIGHTS, RDMAP(1, 2) },
	{ "read/stag", bad_read, KEY, RDMAP(1, 0) },
	{ "read/stale", bad_read, STALE, RDMAP(1, 0) },
	{ "read/bounds", bad_read, ONE_ON, RDMAP(1, 1) },
	{ "read/rights", bad_read, RIGHTS, RDMAP(1, 2) },
	{ "read/pd", bad_read, PD, RDMAP(1, 3) },
	{ "read/wrap", bad_read, WRAP, RDMAP(1, 4) },
	{ "read/too-many", too_many_reads, 24, DDP(2, 2) },
	{ "atomic/stale", bad_atomic, STALE, RDMAP(1, 0) },
	{ "atomic/below", bad_atomic, BELOW, RDMAP(1, 1) },
	{ "atomic/rights", bad_atomic, RIGHTS, RDMAP(1, 2) },
	{ "atomic/pd", bad_atomic, PD, RDMAP(1, 3) },
	{ "atomic/misaligned", bad_atomic, ONE_ON, RDMAP(2, 7) },
	{ "send/too-long", too_long, 0, DDP(2, 5) },
	{ "series/write/bounds", bad_series, OP_WRITE << 1, DDP(1, 1) },
	{ "series/write/crc", bad_series, OP_WRITE << 1 | 1, MPA(2) },
	{ "series/send/bounds", bad_series, OP_SEND << 1, DDP(2, 5) },
	{ "series/send/crc", bad_series, OP_SEND << 1 | 1, MPA(2) },
	{ "series/response/bounds", bad_series, OP_READ_RESPONSE << 1,
	  DDP(1, 1) },
	{ "series/response/crc", bad_series, OP_READ_RESPONSE << 1 | 1,
	  MPA(2) },
	{ "send/invalidate", bad_invalidate, 0, RDMAP(1, 9) },
};

int main(int argc, char **argv)
{
	return offences_main(offences, ARRAY_SIZE(offences), argc, argv);
}
