// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rig.h"

static struct sock_options sock_options(const struct rig *rig)
{
	return (struct sock_options){
		.mss = rig->profile.mss,
		.buffer = rig->options.receive_buffer,
	};
}

/* From the same port again, as Intel's adapters do. */
void rig_redial(struct rig *rig)
{
	bool initiator = rig->options.role == PEER_INITIATES;
	int fd;

	host_enter(PEER_HOST);
	if (initiator)
		fd = sock_connect(&rig->peer_address,
				  rdma_get_local_addr(rig->weft_listener->id),
				  sock_options(rig));
	else
		fd = sock_accept(rig->peer_listener);
	rig->peer = peer_new(fd, &rig->profile, initiator);
}

static void weft_connects(struct rig *rig)
{
	host_enter(PEER_HOST);
	rig->peer_listener = sock_listen(&rig->peer_address, sock_options(rig));
	rig->weft = end_resolve(WEFT_HOST, &rig->peer_address.any);
	end_create_qp(rig->weft, &rig->options.weft);
	end_connect(rig->weft);
}

struct rig *rig_open_with(struct rig_options options)
{
	struct rig *rig = expect_ptr(calloc(1, sizeof(*rig)));
	int family = options.family ?: AF_INET;

	rig->options = options;
	rig->profile = *(options.profile ?: &profiles[MODEL_RFC]);
	rig->peer_address = host_address(PEER_HOST, family);
	if (rig->profile.quirks & BARE_TCP) {
		network_sysctl(PEER_HOST, "tcp_timestamps", "0");
		network_sysctl(PEER_HOST, "tcp_sack", "0");
	}
	if (options.role == PEER_INITIATES)
		rig->weft_listener = end_listen(WEFT_HOST, family);
	else
		weft_connects(rig);
	rig_redial(rig);
	return rig;
}

/* An event has room for only so much. */
static void check_private_data(const struct rig *rig)
{
	const struct end_options *weft = &rig->options.weft;
	const struct start *said = &rig->peer->said, *heard = &rig->peer->heard;
	const struct cm_event *event = &rig->weft->event;
	size_t size = said->private_size;

	if (size > sizeof(event->private_data))
		size = sizeof(event->private_data);
	expect_eq(event->private_size, size);
	expect(!memcmp(event->private_data, said->private_data, size));
	expect_eq(heard->private_size, weft->private_size);
	expect(!weft->private_size ||
	       !memcmp(heard->private_data, weft->private_data,
		       weft->private_size));
}

/* Leaves the request as the end's event, since that holds the peer's offer. */
static void weft_accepts(struct rig *rig)
{
	struct cm_event request;

	rig->weft = end_take_request(rig->weft_listener);
	request = rig->weft->event;
	end_create_qp(rig->weft, &rig->options.weft);
	end_accept(rig->weft);
	expect_cm_event(rig->weft, RDMA_CM_EVENT_ESTABLISHED);
	rig->weft->event = request;
}

void rig_establish(struct rig *rig)
{
	if (rig->peer->initiator) {
		weft_accepts(rig);
		peer_hear(rig->peer);
	} else {
		expect_cm_event(rig->weft, RDMA_CM_EVENT_ESTABLISHED);
	}
	check_private_data(rig);
	peer_settle(rig->peer);
}

void rig_exchange_rtr(struct rig *rig)
{
	struct peer *peer = rig->peer;

	if (peer->initiator) {
		peer_send_rtr(peer);
		return;
	}
	/* To a peer that expects none, weft's is just the first of its Reads. */
	if (peer->said.revision == 1 &&
	    strstr(link_get(WEFT_HOST, "rtr"), "read"))
		peer->rtr = RTR_READ;
	peer_take_rtr(peer);
}

struct start rig_start_frame(struct rig *rig)
{
	if (rig->peer->initiator)
		return peer_request(rig->peer);
	peer_hear(rig->peer);
	if (!peer_would_reply(rig->peer)) {
		sock_reset(rig->peer->fd);
		rig_redial(rig);
		peer_hear(rig->peer);
		expect(peer_would_reply(rig->peer));
	}
	return peer_reply(rig->peer);
}

void rig_complete_with(struct rig *rig, struct start start)
{
	peer_say(rig->peer, start);
	rig_establish(rig);
	rig_exchange_rtr(rig);
}

static void peer_falls_back(struct rig *rig)
{
	peer_say(rig->peer, peer_request(rig->peer));
	expect_rst(rig->peer->fd);
	close(rig->peer->fd);
	if (!(rig->profile.quirks & RETRIES))
		fail("%s does not try revision 1", rig->profile.name);
	rig->profile.revision = 1;
	rig_redial(rig);
}

struct rig *rig_complete(struct rig *rig)
{
	if (rig->peer->initiator &&
	    rig->profile.revision > atoi(link_get(WEFT_HOST, "mpa_revision")))
		peer_falls_back(rig);
	rig_complete_with(rig, rig_start_frame(rig));
	return rig;
}

void weft_set(const char *name, const char *value)
{
	expect_ok(link_set(WEFT_HOST, name, value));
}

struct ibv_qp_attr weft_attributes(const struct rig *rig)
{
	int mask = IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MAX_DEST_RD_ATOMIC;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	expect_ok(ibv_query_qp(rig->weft->qp, &attr, mask, &init));
	return attr;
}

void expect_setup_failure(struct rig *rig, enum rdma_cm_event_type type,
			  int status)
{
	expect_eq(expect_cm_event(rig->weft, type)->status, status);
	expect(!wait_cm_event(rig->weft, QUIET_MS));
	expect(!readable_by(rig->peer_listener, 0));
}
