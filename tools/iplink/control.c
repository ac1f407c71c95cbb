// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The control thread: it decides when connections begin and end. */
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "conn.h"

#define TICK_MS 500
#define RESOLVE_MS 2000
#define RETRY_MS 1000
#define ATTEMPTS 3

/* The private data of a request and of its answer: a name and a version. */
static const char greeting[8] = "iplink/1";

static struct rdma_conn_param parameters = {
	.private_data = greeting,
	.private_data_len = sizeof(greeting),
	/* For InfiniBand and RoCE. iWARP leaves retries to TCP. */
	.retry_count = 7,
	.rnr_retry_count = 7,
};

static struct rdma_event_channel *channel;
static int wake_fd;

/* Peers can cause any number of these, so they are off by default. */
static void report(uint32_t address, const char *what)
{
	struct in_addr printable = { htonl(address) };

	if (config.verbose)
		warnx("%s: %s", inet_ntoa(printable), what);
}

static void give_up(struct conn *conn, const char *why)
{
	if (conn->peer)
		report(conn->peer->address, why);
	conn_abort(conn);
}

static bool greets(const struct rdma_cm_event *event)
{
	return event->param.conn.private_data_len >= sizeof(greeting) &&
	       !memcmp(event->param.conn.private_data, greeting,
		       sizeof(greeting));
}

static void start_connect(struct peer *peer)
{
	struct sockaddr_in from = socket_address(config.outer, 0);
	struct sockaddr_in to =
		socket_address(same_host(peer->address, config.outer),
			       config.port);
	struct rdma_cm_id *id;

	peer->attempts++;
	peer->next_attempt = now_ms() + RETRY_MS;
	if (rdma_create_id(channel, &id, NULL, RDMA_PS_TCP))
		return;
	if (!conn_create(peer, id, CONN_CONNECTING))
		rdma_destroy_id(id);
	else if (rdma_resolve_addr(id, (struct sockaddr *)&from,
				   (struct sockaddr *)&to, RESOLVE_MS))
		give_up(peer->conn, strerror(errno));
}

static void tend(struct peer *peer)
{
	struct conn *conn = peer->conn;

	if (conn && conn->state == CONN_ESTABLISHED &&
	    now_ms() >= peer->last_used + config.idle_seconds * 1000ULL) {
		report(peer->address, "idle");
		conn_close(conn);
	} else if (!conn && now_ms() >= peer->next_attempt) {
		if (peer->attempts < ATTEMPTS) {
			start_connect(peer);
			return;
		}
		report(peer->address, "unreachable");
		peer_remove(peer);
	}
}

/*
 * When two requests cross, both ends keep the one from the lower address. The
 * other may arrive after that is established, so it must not replace it.
 */
static bool make_way(struct peer *peer)
{
	if (!peer->conn)
		return true;
	if (peer->conn->state != CONN_CONNECTING ||
	    config.inner < peer->address)
		return false;
	give_up(peer->conn, "requests crossed, and ours yields");
	return true;
}

/* Returns NULL once it has taken the request's id, or else why it has not. */
static const char *take_request(const struct rdma_cm_event *event,
				uint32_t outer)
{
	struct peer *peer;
	struct conn *conn;

	if (!is_neighbor(outer, config.outer))
		return "refused: outside the subnet";
	if (!greets(event))
		return "refused: another protocol";
	peer = peer_get(same_host(outer, config.inner));
	if (!peer)
		return "refused: too many peers";
	if (!make_way(peer))
		return "refused: it has a connection";
	conn = conn_create(peer, event->id, CONN_ACCEPTING);
	if (!conn)
		return "refused: too many connections";
	if (conn_create_qp(conn) || rdma_accept(conn->id, &parameters))
		give_up(conn, strerror(errno));
	return NULL;
}

static void answer(struct rdma_cm_event *event)
{
	struct rdma_cm_id *id = event->id;
	uint32_t outer = ntohl(id->route.addr.dst_sin.sin_addr.s_addr);
	const char *refusal = take_request(event, outer);

	rdma_ack_cm_event(event);
	if (!refusal)
		return;
	report(outer, refusal);
	rdma_reject(id, NULL, 0);
	rdma_destroy_id(id);
}

static void advance(struct conn *conn, const struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		if (rdma_resolve_route(conn->id, RESOLVE_MS))
			give_up(conn, strerror(errno));
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		if (conn_create_qp(conn) || rdma_connect(conn->id, &parameters))
			give_up(conn, strerror(errno));
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		if (conn->state == CONN_CONNECTING && !greets(event)) {
			give_up(conn, "answers in another protocol");
			break;
		}
		report(conn->peer->address, "connected");
		conn_establish(conn);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		give_up(conn, "disconnected");
		break;
	default:
		give_up(conn, rdma_event_str(event->event));
	}
}

static void take_cm_event(void)
{
	struct rdma_cm_event *event;
	struct conn *conn;

	if (rdma_get_cm_event(channel, &event))
		err(EXIT_FAILURE, "cannot read an rdma_cm event");
	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		errx(EXIT_FAILURE, "the RDMA device is gone");
	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		answer(event);
		return;
	}
	conn = event->id->context;
	if (conn && conn->state != CONN_DRAINING)
		advance(conn, event);
	rdma_ack_cm_event(event);
}

static void take_device_event(void)
{
	struct ibv_async_event event;
	struct conn *conn;

	if (ibv_get_async_event(device.verbs, &event))
		errx(EXIT_FAILURE, "the RDMA device is gone");
	switch (event.event_type) {
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		conn = event.element.qp->qp_context;
		give_up(conn, "disconnected");
		conn_last_receive(conn);
		break;
	case IBV_EVENT_DEVICE_FATAL:
		errx(EXIT_FAILURE, "the RDMA device is gone");
	case IBV_EVENT_CQ_ERR:
	case IBV_EVENT_SRQ_ERR:
		errx(EXIT_FAILURE, "%s", ibv_event_type_str(event.event_type));
	default:
		break;
	}
	ibv_ack_async_event(&event);
}

void control_wake(void)
{
	eventfd_write(wake_fd, 1);
}

void control_listen(void)
{
	struct sockaddr_in ours = socket_address(config.outer, config.port);
	struct rdma_cm_id *id;

	wake_fd = eventfd(0, 0);
	if (wake_fd < 0)
		err(EXIT_FAILURE, "cannot create an eventfd");
	channel = need(rdma_create_event_channel(), "open rdma_cm");
	if (rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) ||
	    rdma_bind_addr(id, (struct sockaddr *)&ours) ||
	    rdma_listen(id, config.connections))
		err(EXIT_FAILURE, "cannot listen for RDMA on %s port %u",
		    inet_ntoa(ours.sin_addr), config.port);
	if (!id->verbs)
		errx(EXIT_FAILURE, "%s has no RDMA device",
		     inet_ntoa(ours.sin_addr));
	device_open(id->verbs);
}

void control_run(void)
{
	struct pollfd fds[] = {
		{ .fd = channel->fd, .events = POLLIN },
		{ .fd = device.verbs->async_fd, .events = POLLIN },
		{ .fd = wake_fd, .events = POLLIN },
	};
	eventfd_t wakes;

	for (;;) {
		if (poll(fds, 3, TICK_MS) < 0)
			err(EXIT_FAILURE, "cannot poll");
		if (fds[0].revents)
			take_cm_event();
		if (fds[1].revents)
			take_device_event();
		if (fds[2].revents)
			eventfd_read(wake_fd, &wakes);
		peers_visit(tend);
		conns_reap();
	}
}
