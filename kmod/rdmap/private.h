/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the files of rdmap/ share with each other, and with no other folder. */
#ifndef WEFT_RDMAP_PRIVATE_H
#define WEFT_RDMAP_PRIVATE_H

#include "rdmap/rdmap.h"

/* The outcome of trying to add one frame to the batch. */
enum weft_progress {
	WEFT_FRAMED,
	WEFT_BUFFER_FULL,
	WEFT_NO_WORK,
	WEFT_WAITING, /* for an event that will kick the QP */
};

/*
 * The only writer of the transmitter's state. A move that the table lacks
 * changes nothing and returns false: an orderly close, for example, does not
 * displace a Terminate.
 */
static inline bool weft_tx_enter(struct weft_rdmap *rdmap,
				 enum weft_tx_state next)
{
	static const u8 reachable_from[WEFT_TX_STATES] = {
		[WEFT_TX_CLOSING] = BIT(WEFT_TX_RUNNING),
		[WEFT_TX_TERMINATING] = BIT(WEFT_TX_RUNNING) |
					BIT(WEFT_TX_CLOSING) |
					BIT(WEFT_TX_HALTED),
		[WEFT_TX_SHUTDOWN] = BIT(WEFT_TX_CLOSING) |
				     BIT(WEFT_TX_TERMINATING),
		[WEFT_TX_HALTED] = BIT(WEFT_TX_RUNNING) | BIT(WEFT_TX_CLOSING) |
				   BIT(WEFT_TX_HALTED),
		[WEFT_TX_STOPPED] = U8_MAX,
	};

	lockdep_assert_held(&rdmap->qp->send_mutex);

	if (!(reachable_from[next] & BIT(rdmap->tx.state)))
		return false;
	rdmap->tx.state = next;
	return true;
}

/* Does the QP grant the peer this access? The region has to grant it too. */
static inline bool weft_rdmap_allows(const struct weft_rdmap *rdmap, int access)
{
	return !rdmap->check_qp_access ||
	       READ_ONCE(rdmap->qp->attr.qp_access_flags) & access;
}

/* error.c */
void weft_rdmap_fail_wqe(struct weft_rdmap *rdmap, enum ib_wc_status status);
void weft_rdmap_fail_read(struct weft_rdmap *rdmap, enum weft_fault fault,
			  u32 msn, const struct weft_read *rest);
void weft_rdmap_terminated(struct weft_rdmap *rdmap, const u8 *body,
			   u32 length);
void weft_rdmap_notify(struct weft_rdmap *rdmap, struct weft_cq *cq);

static inline void weft_frame_number(const struct weft_rdmap *rdmap,
				     struct weft_segment *segment)
{
	if (weft_segment_is(segment, WEFT_UNTAGGED))
		segment->msn =
			rdmap->tx.next_msn[weft_opcodes[segment->opcode].queue];
}

/* As weft_framer_open(), once @segment has been given its MSN. */
static inline u8 *weft_frame_open(struct weft_rdmap *rdmap,
				  struct weft_segment *segment, u32 wanted)
{
	weft_frame_number(rdmap, segment);
	return weft_framer_open(&rdmap->tx.framer, segment, wanted);
}

/* frame.c */
void weft_frame_seal(struct weft_rdmap *rdmap, struct weft_segment *segment);
bool weft_frame_whole(struct weft_rdmap *rdmap, struct weft_segment *segment,
		      const void *body, u32 length);

/* series.c */
u32 weft_series_compose(struct weft_rdmap *rdmap, struct weft_segment *segment,
			const struct weft_sge *span, u32 access, u32 left);
void weft_series_receive(struct weft_rdmap *rdmap, struct weft_input *input);

/* transmit.c */
void weft_transmit_init(struct weft_rdmap *rdmap);
enum weft_leftover weft_transmit(struct weft_sender *sender, int budget);

/* compose.c */
enum weft_progress weft_compose(struct weft_rdmap *rdmap);

/* ack.c */
void weft_acks_count(struct weft_rdmap *rdmap);
void weft_acks_rnr_nak(struct weft_rdmap *rdmap);
enum weft_fault weft_acks_receive_ack(struct weft_rdmap *rdmap);
enum weft_fault weft_acks_receive_resume(struct weft_rdmap *rdmap);
void weft_acks_receive_done(struct weft_rdmap *rdmap);
void weft_acks_announce_first_request(struct weft_rdmap *rdmap);
void weft_acks_compose(struct weft_rdmap *rdmap);
bool weft_acks_may_start(struct weft_rdmap *rdmap, struct weft_send_wqe *wqe);

/* delay.c */
void weft_ack_delay_init(struct weft_ack_delay *delay);
bool weft_ack_delay_start(struct weft_rdmap *rdmap);

/* reconnect.c */
enum weft_fault weft_repeat_responses(struct weft_rdmap *rdmap,
				      const struct weft_ack *ack);

/* timeout.c */
void weft_timeout_watch(struct weft_rdmap *rdmap, bool was_busy);

/* receive.c */
int weft_receive_init(struct weft_rdmap *rdmap);
void weft_receive_stop(struct weft_rdmap *rdmap);

/* respond.c */
int weft_responses_init(struct weft_rdmap *rdmap);
enum weft_fault weft_respond_to_read(struct weft_rdmap *rdmap,
				     const struct weft_read *read);
enum weft_fault weft_respond_to_atomic(struct weft_rdmap *rdmap,
				       const u8 *body);
enum weft_fault weft_source_fault(enum weft_denial denial);

/* Returns the oldest response that has not been framed whole, or NULL. */
static inline struct weft_response *weft_response_due(struct weft_rdmap *rdmap)
{
	struct weft_responses *responses = &rdmap->responses;

	/* Pairs with the release in respond.c's commit(), which fills the slot. */
	if (smp_load_acquire(&responses->head) == responses->tail)
		return NULL;
	return &responses->slots[responses->tail & responses->mask];
}

static inline void weft_response_framed(struct weft_rdmap *rdmap)
{
	/* Pairs with the acquire in respond.c's reserve(), which reuses the slot. */
	smp_store_release(&rdmap->responses.tail, rdmap->responses.tail + 1);
}

/*
 * Records the extensions that the peer accepts. This end accepts every
 * extension from a weft peer, so the parser now allows Send with Immediate.
 */
static inline void weft_rdmap_set_features(struct weft_rdmap *rdmap,
					   u16 features)
{
	WRITE_ONCE(rdmap->features, features & WEFT_FEATURES);
	WRITE_ONCE(rdmap->peer_greeted, true);
	rdmap->rx.parser.send_imm = true;
	weft_qp_allow_send_imm(rdmap->qp, features & WEFT_FEATURE_SEND_IMM);
}

#endif
