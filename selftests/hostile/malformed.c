// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Frames that are wrong in themselves: RFC 5044 section 8, RFC 5041 section 7.2
 * and RFC 5040 section 4.8.
 */
#include "lib/peer/offence.h"

/* Long enough to hold a marker. */
#define SIZE 600

enum damage {
	CRC,
	MARKER,
	LENGTH_SHORT,
	LENGTH_LONG,
	LENGTH_IN_HEADER,
	DDP_VERSION,
	RDMAP_VERSION,
	OPCODE,
	WRONG_MODEL,
	QUEUE,
	MSN_AHEAD,
	MSN_BEHIND,
	OFFSET,
	CUT,
	UNFINISHED
};

static struct frame damaged(struct frame frame, enum damage damage)
{
	frame.crc_error = damage == CRC;
	frame.marker_error = damage == MARKER ? 4 : 0;
	frame.ddp_version += damage == DDP_VERSION;
	frame.rdmap_version += damage == RDMAP_VERSION;
	frame.msn += (damage == MSN_AHEAD) - (damage == MSN_BEHIND);
	frame.offset += damage == OFFSET;
	frame.cut = damage == CUT;
	frame.last = damage != UNFINISHED;
	if (damage == LENGTH_SHORT)
		frame.length_error = -4;
	else if (damage == LENGTH_LONG)
		frame.length_error = 4;
	else if (damage == LENGTH_IN_HEADER)
		frame.length_error = -frame.size - 1;
	else if (damage == OPCODE)
		frame.opcode = 15;
	else if (damage == WRONG_MODEL)
		frame.opcode = frame.tagged ? OP_SEND : OP_WRITE;
	else if (damage == QUEUE)
		frame.queue = QUEUES;
	return frame;
}

/* A valid Write follows the bad frame, and must have no effect. */
static void put_damaged(struct rig *rig, struct frame frame,
			const struct offence *offence)
{
	struct buffer *behind = buffer_new(rig->weft, 8);

	peer_put(rig->peer, damaged(frame, offence->how));
	peer_write(rig->peer, behind->mr->rkey, (uintptr_t)behind->data,
		   "too late", behind->size);
	expect_refusal(rig, offence);
	expect_blank(behind);
}

static void bad_send(enum role role, const struct offence *offence)
{
	bool may_land = offence->how <= LENGTH_SHORT;
	struct buffer *sink;
	struct rig *rig;

	if (offence->how == MARKER)
		weft_set("markers", "on");
	rig = rig_connect(role);
	sink = buffer_new(rig->weft, SIZE);
	/* Where a payload may land before its fault shows, it changes nothing. */
	if (may_land)
		buffer_fill(sink, 1);
	post_recv(rig->weft, sink);
	put_damaged(rig, peer_frame(rig->peer, OP_SEND, pattern(SIZE, 1), SIZE),
		    offence);
	expect_status(rig->weft, sink,
		      offence->how == LENGTH_LONG ? IBV_WC_LOC_LEN_ERR :
						    IBV_WC_WR_FLUSH_ERR);
	expect_data(sink, may_land ? SIZE : 0, 1);
}

/* With a bad CRC it is one byte long, since only the last waits for the CRC. */
static void bad_write(enum role role, const struct offence *offence)
{
	size_t size = offence->how == CRC ? 1 : SIZE;
	struct frame frame = frame_new(OP_WRITE, pattern(size, 1), size);
	struct rig *rig = rig_connect(role);
	struct buffer *sink = buffer_new(rig->weft, SIZE);

	frame.stag = sink->mr->rkey;
	frame.offset = (uintptr_t)sink->data;
	put_damaged(rig, frame, offence);
	expect_blank(sink);
}

static void bad_read(enum role role, const struct offence *offence)
{
	struct rig *rig = rig_connect(role);
	struct read_request read = read_of(buffer_new(rig->weft, SIZE));

	put_damaged(rig, peer_read_frame(rig->peer, read), offence);
}

static void urgent(enum role role, const struct offence *offence)
{
	struct rig *rig = rig_connect(role);
	struct buffer *sink = buffer_new(rig->weft, SIZE);

	post_recv(rig->weft, sink);
	expect_eq(send(rig->peer->fd, "!", 1, offence->how), 1);
	expect_rst(rig->peer->fd);
	expect_cm_event(rig->weft, RDMA_CM_EVENT_DISCONNECTED);
	expect_status(rig->weft, sink, IBV_WC_WR_FLUSH_ERR);
	expect_blank(sink);
}

static const struct offence offences[] = {
	{ "send/crc", bad_send, CRC, MPA(2) },
	{ "send/marker", bad_send, MARKER, MPA(3) },
	{ "send/length-short", bad_send, LENGTH_SHORT, MPA(2) },
	{ "send/length-long", bad_send, LENGTH_LONG, MPA(2) },
	{ "send/ddp-version", bad_send, DDP_VERSION, DDP(2, 6) },
	{ "send/rdmap-version", bad_send, RDMAP_VERSION, RDMAP(2, 5) },
	{ "send/opcode", bad_send, OPCODE, RDMAP(2, 6) },
	{ "send/queue", bad_send, QUEUE, DDP(2, 1) },
	{ "send/msn", bad_send, MSN_AHEAD, DDP(2, 3) },
	{ "send/offset", bad_send, OFFSET, DDP(2, 4) },
	{ "write/crc", bad_write, CRC, MPA(2) },
	{ "write/length-in-header", bad_write, LENGTH_IN_HEADER, MPA(3) },
	{ "write/ddp-version", bad_write, DDP_VERSION, DDP(1, 4) },
	{ "write/untagged-opcode", bad_write, WRONG_MODEL, RDMAP(2, 6) },
	{ "read/tagged-opcode", bad_read, WRONG_MODEL, RDMAP(2, 6) },
	{ "read/msn", bad_read, MSN_BEHIND, DDP(2, 3) },
	{ "read/offset", bad_read, OFFSET, DDP(2, 4) },
	{ "read/short", bad_read, CUT, RDMAP(2, 0xff) },
	{ "read/unfinished", bad_read, UNFINISHED, RDMAP(2, 0xff) },
	{ "urgent", urgent, MSG_OOB, 0 },
};

int main(int argc, char **argv)
{
	return offences_main(offences, ARRAY_SIZE(offences), argc, argv);
}
