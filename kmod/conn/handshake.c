// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sends and gathers MPA start frames. */
#include "conn/stage.h"

void weft_handshake_init(struct weft_conn *conn)
{
	const struct weft_settings *settings = &conn->settings;

	conn->handshake.wishes = (struct weft_wishes){
		.revision = settings->mpa_revision,
		.crc = settings->crc,
		.markers = settings->markers,
		.rtr = settings->rtr,
		.assumed_depth = settings->assumed_reads,
	};
}

int weft_handshake_set_data(struct weft_conn *conn, const void *data,
			    u32 length)
{
	struct weft_handshake *handshake = &conn->handshake;
	bool enhanced = conn->initiator ? handshake->wishes.revision == 2 :
					  handshake->peer.enhanced;

	if (length + (enhanced ? WEFT_START_ENHANCED : 0) >
	    sizeof(handshake->data))
		return -EINVAL;
	if (length)
		memcpy(handshake->data, data, length);
	handshake->data_length = length;
	return 0;
}

static void judge_request(struct weft_conn *conn)
{
	struct weft_handshake *handshake = &conn->handshake;

	if (handshake->peer.revision > handshake->wishes.revision)
		weft_conn_break(conn, -EPROTONOSUPPORT,
				"MPA revision 2 is turned off");
	else
		weft_conn_raise(conn, WEFT_EV_START_FRAME);
}

static bool names_our_qps(struct weft_handshake *handshake)
{
	return weft_hello_decode(&handshake->peer_hello, &handshake->peer) &&
	       weft_hello_judge(&handshake->hello, &handshake->peer_hello,
				true) == WEFT_HELLO_FITS;
}

static void judge_reply(struct weft_conn *conn)
{
	const struct weft_start *reply = &conn->handshake.peer;
	u8 revision = conn->handshake.wishes.revision;

	if (reply->revision < revision && !conn->rendezvous) {
		/* It has taken the enhanced bytes for private data. */
		weft_conn_raise(conn, WEFT_EV_DOWNGRADE);
	} else if (reply->reject) {
		weft_conn_note(conn, -ECONNREFUSED, "rejected by the peer");
		weft_conn_raise(conn, WEFT_EV_REJECTED);
	} else if (reply->revision > revision ||
		   reply->enhanced != (revision == 2)) {
		weft_conn_break(conn, -EPROTO,
				"the MPA reply does not fit the request");
	} else if (conn->rendezvous && !names_our_qps(&conn->handshake)) {
		weft_conn_break(conn, -EPROTO, "the reply is not from that QP");
	} else {
		weft_conn_raise(conn, WEFT_EV_START_FRAME);
	}
}

static void judge(struct weft_conn *conn, enum weft_start_verdict verdict)
{
	static const char *const causes[] = {
		[WEFT_START_BAD_KEY] = "the peer does not speak MPA",
		[WEFT_START_BAD_REVISION] = "unknown MPA revision",
		[WEFT_START_BAD_LENGTH] = "bad private data length",
	};

	conn->handshake.finished = true;
	if (verdict != WEFT_START_WHOLE) {
		conn->handshake.peer = (struct weft_start){};
		weft_conn_break(conn, -EPROTO, causes[verdict]);
	} else if (conn->initiator) {
		judge_reply(conn);
	} else {
		judge_request(conn);
	}
}

/* Takes the start frame and not a byte more. */
u32 weft_handshake_receive(struct weft_conn *conn, const u8 *data, u32 length)
{
	struct weft_handshake *handshake = &conn->handshake;
	u32 taken = 0;

	while (taken < length && !handshake->finished) {
		u32 piece = min(length - taken,
				weft_start_missing(handshake->frame,
						   handshake->received));
		enum weft_start_verdict verdict;

		memcpy(handshake->frame + handshake->received, data + taken,
		       piece);
		handshake->received += piece;
		taken += piece;
		verdict = weft_start_decode(&handshake->peer, conn->initiator,
					    handshake->frame,
					    handshake->received);
		if (verdict != WEFT_START_PARTIAL)
			judge(conn, verdict);
	}
	return taken;
}

/* RFC 6581 section 10: a revision 1 peer hangs up without a word. */
bool weft_handshake_may_downgrade(const struct weft_conn *conn, int error)
{
	return conn->initiator && !conn->rendezvous &&
	       conn->handshake.wishes.revision == 2 &&
	       !conn->handshake.received &&
	       (!error || error == -ECONNRESET || error == -EPIPE);
}

void weft_handshake_downgrade(struct weft_conn *conn)
{
	struct weft_handshake *handshake = &conn->handshake;

	handshake->wishes.revision = 1;
	handshake->peer = (struct weft_start){};
	handshake->received = 0;
	handshake->finished = false;
}

/* In a segment of its own, which is the only way that some RNICs take it. */
static void send_frame(struct weft_conn *conn, struct weft_start *frame)
{
	struct weft_stream *stream = conn->stream;
	struct weft_stage *stage;
	struct weft_batch batch;
	u8 *buffer;
	u32 size;
	int sent;

	frame->data = conn->handshake.data;
	frame->data_length = conn->handshake.data_length;
	stage = weft_stage_enter(&buffer, &size);
	if (!stage) {
		weft_conn_break(conn, -ENOMEM, NULL);
		return;
	}
	weft_start_encode(frame, buffer);
	weft_stage_leave(stage, ALIGN(weft_start_length(frame), 4), &batch);

	size = weft_start_length(frame);
	sent = stream->ops->send(stream, batch.page, batch.offset, size,
				 WEFT_END_RECORD);
	put_page(batch.page);
	/* If the peer has gone, the stream says so itself. */
	if (sent >= 0 && sent < size)
		weft_conn_break(conn, -ENOBUFS, NULL);
}

void weft_handshake_request(struct weft_conn *conn)
{
	struct weft_start request;

	weft_start_request(&conn->handshake.wishes, &request);
	/* What comes back has to be a reply. */
	request.reply = conn->to_self;
	send_frame(conn, &request);
}

void weft_handshake_reply(struct weft_conn *conn, bool reject)
{
	struct weft_start reply;

	weft_start_answer(&conn->handshake.wishes, &conn->handshake.peer,
			  &reply, &conn->terms);
	reply.reject = reject;
	send_frame(conn, &reply);
}
