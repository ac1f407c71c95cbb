// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Carries a QP's traffic over from a connection that has ended to the next one
 * (docs/extensions.md). rendezvous/ calls it as that one opens, and ack.c when
 * the peer's first Ack tells what was lost.
 */
#include "rdmap/private.h"

/*
 * Could another connection go on from this one, whose stream is detached? Not after
 * a Terminate, nor once a frame has given a WQE an error status, even if its CRC
 * never came.
 */
bool weft_rdmap_can_resume(const struct weft_rdmap *rdmap)
{
	return !rdmap->acks.peer_left && !rdmap->rx.broken &&
	       !rdmap->rx.completed;
}

/* The message that has taken a receive WQE comes again, from its first byte. */
static void resume_receive(struct weft_rdmap *rdmap, struct weft_receiver *old)
{
	struct weft_receiver *rx = &rdmap->rx;

	rx->write_length = old->write_length;
	if (old->recv_state != WEFT_RECV_FILLING)
		return;
	swap(rx->receive, old->receive);
	rx->recv_state = WEFT_RECV_FILLING;
	rx->receive_length = old->receive_length;
	rx->receive_cursor = (struct weft_cursor){ rx->receive->sge };
	rdmap->qp->partial_recv_status = IB_WC_SUCCESS;
}

/*
 * @rdmap is open, but has sent and received nothing. @old has been stopped, and
 * is only good for freeing afterwards. The send queue stays as it is until the
 * peer's first Ack, so nothing is lost if that never comes.
 */
void weft_rdmap_resume(struct weft_rdmap *rdmap, struct weft_rdmap *old)
{
	struct weft_acks *acks = &rdmap->acks;

	lockdep_assert_held(&rdmap->qp->send_mutex);

	acks->resumed = true;
	acks->comm_est_due = old->acks.comm_est_due;
	acks->accepted = old->acks.accepted;
	acks->answered = old->acks.answered;
	acks->first_answered = old->acks.answered;
	rdmap->tx.messages = old->tx.messages;
	rdmap->tx.read_sent = true;
	swap(rdmap->responses, old->responses);
	/* The peer has a say in the IRD, and must not get more than that ring holds. */
	rdmap->agreed.ird = min(rdmap->agreed.ird, old->agreed.ird);
	rdmap->responses.tail = rdmap->responses.head;
	resume_receive(rdmap, &old->rx);
}

/*
 * Queues the responses again that the peer's first @ack has not counted. A Read's
 * data is read anew. An atomic is not carried out again: its result was kept.
 */
enum weft_fault weft_repeat_responses(struct weft_rdmap *rdmap,
				      const struct weft_ack *ack)
{
	struct weft_responses *responses = &rdmap->responses;

	if (!weft_ack_can_repeat(ack, responses->head, rdmap->agreed.ird))
		return WEFT_FAULT_STREAM;
	/* The consumer may have withdrawn the right to read meanwhile. */
	for (u32 i = ack->answered; i != responses->head; i++) {
		const struct weft_response *response =
			&responses->slots[i & responses->mask];

		if (!response->atomic && response->read.length &&
		    !weft_rdmap_allows(rdmap, IB_ACCESS_REMOTE_READ)) {
			weft_rdmap_fail_read(rdmap, WEFT_FAULT_RIGHTS,
					     response->msn, &response->read);
			return WEFT_FAULT_RIGHTS;
		}
	}
	/* The transmitter takes no response until this first frame is over. */
	WRITE_ONCE(responses->tail, ack->answered);
	return WEFT_FAULT_NONE;
}
