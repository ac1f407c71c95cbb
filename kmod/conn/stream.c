// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Opens a connection's stream, gives it its options, and turns its events into
 * CM events or into input for the handshake and the receiver. control.c calls
 * it.
 */
#include "conn/conn.h"

static void on_connected(void *owner)
{
	weft_conn_raise(owner, WEFT_EV_CONNECTED);
}

static void on_declined(void *owner, enum weft_fallback why)
{
	struct weft_conn *conn = owner;

	conn->fallback = why;
	weft_conn_raise(conn, WEFT_EV_DECLINED);
}

/*
 * The handshake pauses the stream at any data behind the peer's start frame. That
 * can race with the opening of the data path, so both call this afterwards.
 */
void weft_conn_resume_if_paused(struct weft_conn *conn)
{
	/* Pairs with itself, so that one of the two callers sees both stores. */
	smp_mb();
	if (weft_conn_is_open(conn) && READ_ONCE(conn->handshake.paused))
		conn->stream->ops->resume(conn->stream);
}

static u32 on_data(void *owner, const void *data, u32 length)
{
	struct weft_conn *conn = owner;
	u32 taken;

	if (weft_conn_is_open(conn))
		return weft_receive(&conn->rdmap, data, length);
	taken = weft_handshake_receive(conn, data, length);
	if (taken < length) {
		WRITE_ONCE(conn->handshake.paused, true);
		weft_conn_resume_if_paused(conn);
	}
	return taken;
}

static void on_data_done(void *owner)
{
	struct weft_conn *conn = owner;

	if (weft_conn_is_open(conn))
		weft_receive_done(&conn->rdmap);
}

static void on_writable(void *owner)
{
	struct weft_conn *conn = owner;

	if (weft_conn_is_open(conn))
		weft_qp_kick(conn->qp);
}

static void on_closed(void *owner, int error)
{
	struct weft_conn *conn = owner;
	bool open = weft_conn_is_open(conn);

	if (!open && weft_handshake_may_downgrade(conn, error))
		weft_conn_raise(conn, WEFT_EV_DOWNGRADE);
	if (error && conn->stream->filtered)
		weft_conn_break(conn, error, "rejected by a firewall");
	else if (error)
		weft_conn_break(conn, error, NULL);
	else if (open && weft_receive_is_truncated(&conn->rdmap))
		weft_conn_break(conn, -ECONNRESET, "closed within a message");
	else
		weft_conn_raise(conn, WEFT_EV_FIN);
}

static const struct weft_stream_events stream_events = {
	.connected = on_connected,
	.declined = on_declined,
	.data = on_data,
	.data_done = on_data_done,
	.writable = on_writable,
	.closed = on_closed,
};

static struct weft_stream_options stream_options(const struct weft_conn *conn)
{
	struct weft_stream_options options = {
		.peer_timeout_ms = conn->settings.peer_timeout_ms,
		.tos = conn->tos,
		.answers = conn->ops->acked,
		.reserves = conn->qp && conn->qp->reserves,
		.vrf = conn->vrf,
		.to_self = conn->to_self,
	};

	strscpy(options.congestion, conn->settings.congestion,
		sizeof(options.congestion));
	return options;
}

void weft_conn_attach(struct weft_conn *conn)
{
	struct weft_stream_options options = stream_options(conn);

	conn->stream->ops->attach(conn->stream, &options, &stream_events, conn);
}

/* Applies changed options, which a stream takes only when it is attached. */
void weft_conn_reattach(struct weft_conn *conn)
{
	conn->stream->ops->detach(conn->stream);
	weft_conn_attach(conn);
}

/* Starts connecting: on an offload adapter if one will, or else on a socket. */
void weft_conn_dial(struct weft_conn *conn)
{
	struct weft_stream_options options = stream_options(conn);
	struct weft_ends ends = { conn->net, conn->link->netdev, &conn->local,
				  &conn->remote };
	struct weft_stream *stream = NULL;

	options.cgroups = conn->qp->cgroups;
	if (!conn->fallback && conn->ops->may_offload) {
		stream = weft_offload_connect(&ends, conn->settings.offload,
					      &options, &conn->fallback);
		weft_count_fallback(conn->link, conn->fallback);
	}
	if (!stream)
		stream = weft_socket_connect(conn->net, &conn->local,
					     &conn->remote, &options);
	if (IS_ERR(stream)) {
		weft_conn_break(conn, PTR_ERR(stream), NULL);
		return;
	}
	conn->stream = stream;
	conn->local = stream->local;
	weft_conn_attach(conn);
}

static void hang_up(struct weft_conn *conn)
{
	conn->stream->ops->detach(conn->stream);
	weft_stream_release(conn->stream, true);
	conn->stream = NULL;
}

/* The offload adapter has declined the dial, so repeat it on a socket. */
void weft_conn_fall_back(struct weft_conn *conn)
{
	hang_up(conn);
	weft_count_fallback(conn->link, conn->fallback);
	weft_conn_dial(conn);
}

/* Dials again with MPA revision 1, and forgets how the first attempt ended. */
void weft_conn_redial(struct weft_conn *conn)
{
	hang_up(conn);
	clear_bit(WEFT_EV_FIN, &conn->events);
	clear_bit(WEFT_EV_BROKEN, &conn->events);
	conn->rdmap.failure = (struct weft_failure){};
	weft_handshake_downgrade(conn);
	weft_conn_dial(conn);
}

/*
 * Raises this connection's peer_timeout_ms, so that TCP does not give up before
 * the QP's ACK timeout would after @retries. Returns true if it has changed, in
 * which case the caller has to reattach the stream.
 */
bool weft_conn_extend_peer_timeout(struct weft_conn *conn, u8 retries)
{
	u32 needed = weft_retry_timeout_ms(conn->qp->attr.timeout, retries);
	u32 *limit = &conn->settings.peer_timeout_ms;

	needed = min_t(u32, needed ?: U32_MAX, WEFT_MAX_WAIT_MS);
	if (!*limit || needed <= *limit)
		return false;
	*limit = needed;
	return true;
}
