// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opens a connection's stream, gives it its options, and takes its events. */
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

static u32 on_data(void *owner, const void *data, u32 length)
{
	if (weft_conn_is_open(owner))
		return weft_receive(owner, data, length);
	return weft_handshake_receive(owner, data, length);
}

static void on_data_done(void *owner)
{
	if (weft_conn_is_open(owner))
		weft_receive_done(owner);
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
	if (error)
		weft_conn_break(conn, error, NULL);
	else if (open && !conn->rx.broken && !READ_ONCE(conn->closing) &&
		 !weft_parser_idle(&conn->rx.parser))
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

/* That is how a stream takes new options. */
void weft_conn_reattach(struct weft_conn *conn)
{
	conn->stream->ops->detach(conn->stream);
	weft_conn_attach(conn);
}

void weft_conn_dial(struct weft_conn *conn)
{
	struct weft_stream_options options = stream_options(conn);
	struct weft_ends ends = { conn->net, conn->link->netdev, &conn->local,
				  &conn->remote };
	struct weft_stream *stream = NULL;

	options.cgroups = conn->qp->cgroups;
	options.reserves = conn->qp->reserves;
	if (!conn->fallback && !conn->rendezvous) {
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

void weft_conn_fall_back(struct weft_conn *conn)
{
	hang_up(conn);
	weft_count_fallback(conn->link, conn->fallback);
	weft_conn_dial(conn);
}

void weft_conn_redial(struct weft_conn *conn)
{
	hang_up(conn);
	clear_bit(WEFT_EV_FIN, &conn->events);
	clear_bit(WEFT_EV_BROKEN, &conn->events);
	conn->failure = (struct weft_failure){};
	weft_handshake_downgrade(conn);
	weft_conn_dial(conn);
}

/*
 * Keeps TCP from giving up before a QP's timeout would. It only adds to the
 * link's limit, which covers an idle connection too. Returns true if it does.
 */
static bool extend_patience(struct weft_conn *conn, u8 retries)
{
	u32 patience = weft_patience_ms(conn->qp->attr.timeout, retries);
	u32 *limit = &conn->settings.peer_timeout_ms;

	patience = min_t(u32, patience ?: U32_MAX, WEFT_MAX_WAIT_MS);
	if (!*limit || patience <= *limit)
		return false;
	*limit = patience;
	return true;
}

/* For a rendezvous whose QP is in RTS, and so has its timeout. */
void weft_conn_heed_timeout(struct weft_conn *conn)
{
	mutex_lock(&conn->mutex);
	if (conn->state == WEFT_CM_ESTABLISHED && conn->open &&
	    extend_patience(conn, conn->qp->attr.retry_cnt)) {
		weft_conn_reattach(conn);
		/* For a writable event that fell in between. */
		weft_qp_kick(conn->qp);
	}
	mutex_unlock(&conn->mutex);
}

void weft_conn_take_ack_timeout(struct weft_conn *conn, int timeout)
{
	if (timeout < 0)
		return;
	conn->qp->attr.timeout = min(timeout, WEFT_MAX_TIMER_CODE);
	conn->options_changed = extend_patience(conn, WEFT_MAX_RETRIES);
}
