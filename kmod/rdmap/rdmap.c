// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Starts and stops the transmitter and the receiver. conn/ calls these
 * functions under the connection's mutex.
 */
#include "rdmap/private.h"

/* Enough for a Terminate or a FIN to reach TCP in the caller's own run. */
#define CLOSE_BUDGET SZ_128K

/* From here on failures can be recorded, though nothing is sent or received. */
void weft_rdmap_init(struct weft_rdmap *rdmap, struct weft_link *link,
		     const struct weft_settings *settings,
		     void (*raise)(struct weft_rdmap *rdmap,
				   enum weft_cm_event event))
{
	rdmap->sender.run = weft_transmit;
	rdmap->raise = raise;
	rdmap->link = link;
	rdmap->settings = settings;
	spin_lock_init(&rdmap->failure_lock);
}

/*
 * The caller has filled in rdmap->agreed. The transmitter is initialised even
 * if this function fails, since a Terminate may still have to be sent.
 */
int weft_rdmap_open(struct weft_rdmap *rdmap, struct weft_qp *qp,
		    struct weft_stream *stream, bool initiator)
{
	rdmap->qp = qp;
	rdmap->stream = stream;
	rdmap->initiator = initiator;
	weft_transmit_init(rdmap);
	return weft_responses_init(rdmap) ?: weft_receive_init(rdmap);
}

static void wind_down(struct weft_rdmap *rdmap, enum weft_rx_mode rx_mode,
		      enum weft_tx_state tx_state)
{
	struct weft_qp *qp = rdmap->qp;

	WRITE_ONCE(rdmap->rx_mode, rx_mode);
	rdmap->stream->ops->resume(rdmap->stream);

	mutex_lock(&qp->send_mutex);
	weft_tx_enter(rdmap, tx_state);
	/* Send at once, as the consumer may destroy the QP right after this. */
	if (weft_transmit(&rdmap->sender, CLOSE_BUDGET) ==
	    WEFT_LEFT_OVER_BUDGET)
		weft_qp_kick(qp);
	mutex_unlock(&qp->send_mutex);
}

/* Keeps a connection that is just opening from sending or taking any frame. */
void weft_rdmap_disable(struct weft_rdmap *rdmap)
{
	WRITE_ONCE(rdmap->rx_mode, WEFT_RX_DISCARDING);
	weft_tx_enter(rdmap, WEFT_TX_STOPPED);
}

/* Finishes the WQEs that have been posted, and then sends a FIN. */
void weft_rdmap_close(struct weft_rdmap *rdmap)
{
	wind_down(rdmap, WEFT_RX_CLOSING, WEFT_TX_CLOSING);
}

/* Sends the Terminate that weft_rdmap_fault() has recorded, and then a FIN. */
void weft_rdmap_terminate(struct weft_rdmap *rdmap)
{
	wind_down(rdmap, WEFT_RX_DISCARDING, WEFT_TX_TERMINATING);
}

/*
 * Drops the unsent batch and stops the receiver, if weft_rdmap_open() was
 * called. The stream must be detached, and not yet released.
 */
void weft_rdmap_stop(struct weft_rdmap *rdmap)
{
	if (!rdmap->qp)
		return;
	lockdep_assert_held(&rdmap->qp->send_mutex);

	if (rdmap->tx.unsent.length)
		put_page(rdmap->tx.unsent.page);
	if (rdmap->acked)
		hrtimer_cancel(&rdmap->acks.delay.timer);
	weft_receive_stop(rdmap);
}

void weft_rdmap_exit(struct weft_rdmap *rdmap)
{
	kfree(rdmap->responses.slots);
	kfree(rdmap->rx.receive);
}
