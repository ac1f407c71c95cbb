// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * MPA set-up: sends our request or reply, and gathers the peer's. control.c
 * sends, and stream.c passes in what arrives before the connection is open. The
 * format and the negotiation are in proto/start.c.
 */
#include "conn/conn.h"

void weft_handshake_init(struct weft_conn *conn)
{
	const struct weft_settings *settings = &conn->settings;

	conn->handshake.wanted = (struct weft_mpa_wanted){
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
	bool enhanced = conn->initiator ? handshake->wanted.revision == 2 :
					  handshake->peer.enhanced;

	if (length + (enhanced ? WEFT_START_ENHANCED : 0) >
	    sizeof(handshake->data))
		return -EINVAL;
	if (length)
		memcpy(handshake->data, data, length);
	handshake->data_length = length;
	return 0;
}

static void check_request(struct weft_conn *conn)
{
	struct weft_handshake *handshake = &conn->handshake;

	if (handshake->peer.revision > handshake->wanted.revision)
		weft_conn_break(conn, -EPROTONOSUPPORT,
				"MPA revision 2 is turned off");
	else
		weft_conn_raise(conn, WEFT_EV_START_FRAME);
}

static void accept_reply(struct weft_conn *conn)
{
	const struct weft_conn_ops *ops = conn->ops;
	const char *cause = ops->check_reply ? ops->check_reply(conn) : NULL;

	if (cause)
		weft_conn_break(conn, -EPROTO, cause);
	else
		weft_conn_raise(conn, WEFT_EV_START_FRAME);
}

static void check_reply(struct weft_conn *conn)
{
	const struct weft_start *reply = &conn->handshake.peer;
	u8 revision = conn->handshake.wanted.revision;

	if (reply->revision < revision && conn->ops->may_downgrade) {
		/*
		 * A revision 1 peer has taken our four bytes of IRD and ORD for
		 * private data, so this connection cannot be used.
		 */
		weft_conn_raise(conn, WEFT_EV_DOWNGRADE);
	} else if (reply->reject) {
		weft_conn_note(conn, -ECONNREFUSED, "rejected by the peer");
		weft_conn_raise(conn, WEFT_EV_REJECTED);
	} else if (reply->revision > revision ||
		   reply->enhanced != (revision == 2)) {
		weft_conn_break(conn, -EPROTO,
				"the MPA reply does not fit the request");
	} else {
		accept_reply(conn);
	}
}

static void check_frame(struct weft_conn *conn, enum weft_start_verdict verdict)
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
		check_reply(conn);
	} else {
		check_request(conn);
	}
}

/*
 * Returns the bytes taken. Whatever follows the start frame is left in the
 * stream, which pauses until the data path is open.
 */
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
			check_frame(conn, verdict);
	}
	return taken;
}

/*
 * Does the stream's end, with @error, mean that the peer knows only revision 1?
 * Such a peer closes without a reply (RFC 6581 section 10).
 */
bool weft_handshake_may_downgrade(const struct weft_conn *conn, int error)
{
	return conn->initiator && conn->ops->may_downgrade &&
	       conn->handshake.wanted.revision == 2 &&
	       !conn->handshake.received &&
	       (!error || error == -ECONNRESET || error == -EPIPE);
}

void weft_handshake_downgrade(struct weft_conn *conn)
{
	struct weft_handshake *handshake = &conn->handshake;

	handshake->wanted.revision = 1;
	handshake->peer = (struct weft_start){};
	handshake->received = 0;
	handshake->finished = false;
}

/* Sends a start frame in a TCP segment of its own, which some RNICs require. */
static void send_frame(struct weft_conn *conn, struct weft_start *frame)
{
	bool fin_follows = frame->reject && conn->ops->fin_with_reject;
	struct weft_stream *stream = conn->stream;
	struct weft_txbuf *txbuf;
	struct weft_batch batch;
	u8 *buffer;
	u32 size;
	int sent;

	frame->data = conn->handshake.data;
	frame->data_length = conn->handshake.data_length;
	txbuf = weft_txbuf_begin(&buffer, &size);
	if (!txbuf) {
		weft_conn_break(conn, -ENOMEM, NULL);
		return;
	}
	weft_start_encode(frame, buffer);
	weft_txbuf_end(txbuf, ALIGN(weft_start_length(frame), 4), &batch);

	size = weft_start_length(frame);
	sent = stream->ops->send(stream, batch.page, batch.offset, size,
				 fin_follows ? WEFT_END_MORE : WEFT_END_RECORD);
	put_page(batch.page);
	/*
	 * A negative result means that the peer has gone, which the stream
	 * reports as an event.
	 */
	if (sent >= 0 && sent < size)
		weft_conn_break(conn, -ENOBUFS, NULL);
}

void weft_handshake_request(struct weft_conn *conn)
{
	struct weft_start request;

	weft_start_request(&conn->handshake.wanted, &request);
	/*
	 * A socket that is connected to itself receives this frame as the
	 * peer's reply, so it has to look like one.
	 */
	request.reply = conn->to_self;
	send_frame(conn, &request);
}

void weft_handshake_reply(struct weft_conn *conn, bool reject)
{
	struct weft_start reply;

	weft_start_answer(&conn->handshake.wanted, &conn->handshake.peer,
			  &reply, &conn->rdmap.agreed);
	reply.reject = reject;
	send_frame(conn, &reply);
}
