// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds the QPs that a datagram is for. An endpoint's socket calls it for each
 * one that arrives, in softirq context and under RCU.
 */
#include "datagram/datagram.h"

static bool parse(const struct weft_endpoint *endpoint,
		  const struct weft_udp_input *input,
		  struct weft_arrival *arrival)
{
	*arrival = (struct weft_arrival){ .ip = input->ip,
					  .vlan = endpoint->vlan };
	if (!weft_datagram_decode(&arrival->header, input->data,
				  input->length)) {
		weft_datagram_count(endpoint->link, WEFT_DROPPED_MALFORMED,
				    arrival);
		return false;
	}
	arrival->payload = input->data + WEFT_DATAGRAM_HEADER;
	arrival->length = input->length - WEFT_DATAGRAM_HEADER;
	return true;
}

static void offer(const struct weft_endpoint *endpoint,
		  struct weft_datagram_qp *dq,
		  const struct weft_arrival *arrival)
{
	spin_lock_bh(&dq->lock);
	if (dq->receiver && dq->mads)
		weft_mads_admit(dq->mads, endpoint->netdev, arrival);
	else
		weft_datagram_count(endpoint->link,
				    weft_datagram_deliver(dq, arrival),
				    arrival);
	spin_unlock_bh(&dq->lock);
}

void weft_receive_unicast(void *owner, const struct weft_udp_input *input)
{
	struct weft_endpoint *endpoint = owner;
	struct weft_datagram_qp *dq;
	struct weft_arrival arrival;

	if (!parse(endpoint, input, &arrival))
		return;
	dq = xa_load(&endpoint->link->datagram_qps, arrival.header.to_qp);
	if (dq)
		offer(endpoint, dq, &arrival);
	else
		weft_datagram_count(endpoint->link, WEFT_DROPPED_NO_QP,
				    &arrival);
}

void weft_receive_multicast(void *owner, const struct weft_udp_input *input)
{
	struct weft_endpoint *group = owner;
	struct weft_member *member;
	struct weft_arrival arrival;

	if (!parse(group, input, &arrival))
		return;
	if (arrival.header.to_qp != WEFT_MULTICAST_QP) {
		weft_datagram_count(group->link, WEFT_DROPPED_NO_QP, &arrival);
		return;
	}
	list_for_each_entry_rcu(member, &group->members, node)
		offer(group, member->dq, &arrival);
}
