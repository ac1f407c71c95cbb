/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * RDMAP, DDP and MPA framing on an open stream. conn/ embeds a struct
 * weft_rdmap in each connection, opens it after MPA set-up, and feeds it the
 * stream's data.
 *
 * The transmitter runs under the QP's send mutex. The receiver runs inside the
 * stream's events, which come one at a time. Neither sees the connection's
 * state: they report to conn/ by raising CM events.
 */
#ifndef WEFT_RDMAP_H
#define WEFT_RDMAP_H

#include "mem/access.h"
#include "proto/cm.h"
#include "proto/parser.h"
#include "proto/start.h"
#include "qp/qp.h"
#include "rdmap/txbuf.h"

/* The first thing that went wrong on a connection. */
struct weft_failure {
	int error;
	const char *cause; /* NULL if @error or the Terminate says it all */
	struct weft_terminate terminate;
	bool from_peer; /* @terminate was received, not sent */
	bool completed; /* a completion's status tells the consumer */
	u8 body[WEFT_MAX_BODY]; /* of the Terminate to send */
	u8 body_length;
};

/* The response that is due for one of the peer's Reads or atomics. */
struct weft_response {
	bool atomic;
	u32 msn; /* of the request */
	union {
		struct weft_read read;
		struct {
			u32 id;
			u64 original;
		};
	};
};

/*
 * A ring of responses, which the receiver fills and the transmitter empties. At
 * least the last IRD of them stay in it, to be repeated after a reconnection.
 */
struct weft_responses {
	struct weft_response *slots;
	u32 mask;
	u32 head;
	u32 tail;
};

/* weft_tx_enter() has the moves between these. */
enum weft_tx_state {
	WEFT_TX_RUNNING,
	WEFT_TX_CLOSING, /* finishes all work, and then shuts down */
	WEFT_TX_TERMINATING, /* answers earlier Reads, and sends a Terminate */
	WEFT_TX_SHUTDOWN, /* sends a FIN once TCP has taken the last batch */
	WEFT_TX_HALTED, /* frames only Acks, after an error or at teardown */
	WEFT_TX_STOPPED,
	WEFT_TX_STATES,
};

enum weft_source {
	WEFT_SOURCE_NONE,
	WEFT_SOURCE_REQUEST,
	WEFT_SOURCE_RESPONSE,
};

struct weft_transmitter {
	enum weft_tx_state state;
	struct weft_framer framer;
	struct weft_mem_context mem;
	struct weft_batch unsent; /* framed, but not yet taken by TCP */
	enum weft_send_end unsent_end;
	u32 next_msn[WEFT_QUEUES];
	u32 messages; /* requests framed, as an Ack would count them */
	u64 weight; /* of the WQEs framed, as the send queue adds it up */
	enum weft_rtr rtr_due; /* the ready-to-receive message still to send */
	bool greeted;
	bool responses_first; /* a response has the next turn */
	bool responses_broken;
	bool read_sent; /* the latest Read or atomic request was a Read */

	/* The message that is partly framed, unless @source is none. */
	enum weft_source source;
	u32 done;
	struct weft_cursor cursor;
	bool immediate_due; /* a Write is framed, and its Immediate is not */
};

/* How far the connection has got with closing, as the receiver needs to know. */
enum weft_rx_mode {
	WEFT_RX_RUNNING,
	WEFT_RX_CLOSING, /* a Send no longer waits for a receive WQE */
	WEFT_RX_DISCARDING, /* whatever still arrives is dropped */
};

/* What the receiver is doing about the current Send. */
enum weft_recv_state {
	WEFT_RECV_IDLE,
	WEFT_RECV_WAITING_FOR_WQE, /* the stream is paused */
	WEFT_RECV_FILLING,
};

struct weft_receiver {
	struct weft_parser parser;
	struct weft_mem_context mem;
	bool broken; /* a Terminate has been received, or is to be sent */
	bool completed; /* a completion's status will report the fault */
	bool kick_due; /* the transmitter has something new to do */
	bool rtr_read_seen;

	/* The receive WQE that is being filled. */
	enum weft_recv_state recv_state;
	struct weft_recv_entry *receive;
	enum ib_wc_status receive_status;
	u32 receive_length;
	struct weft_cursor receive_cursor;
	struct weft_mem_context receive_mem; /* an SRQ has a PD of its own */

	/* For a Send that has found no receive WQE. */
	unsigned long wait_until;
	struct weft_waiter waiter;
	struct weft_waiter *rq_waiter; /* @waiter, or NULL if it never waits */
	struct delayed_work wait_work;

	/* Our Read or atomic whose response is arriving. */
	struct weft_send_wqe *read;
	u32 read_done;
	struct weft_cursor read_cursor;

	u32 write_length; /* for the Immediate that may follow the Write */
	bool in_write;
	u8 tail[WEFT_WORD]; /* the end of a Write, which waits for its CRC */
};

/* What decides whether an Ack waits for a reply: see delay.c. */
struct weft_ack_delay {
	struct hrtimer timer;
	bool expired; /* set by the timer, if no reply came in time */
	/* The receiver's. The last two are the counts at the previous request. */
	u8 delays;
	u16 turns;
	u16 turns_needed;
	u32 accepted;
	u32 acked;
};

/* The state of the Acks and RNR NAKs in docs/extensions.md: see ack.c. */
struct weft_acks {
	/* What the peer's hello and MPA frame said. Fixed once open. */
	u32 peer_receive_psn;
	u16 peer_ird;

	/*
	 * Also fixed once open: see reconnect.c. Unless the peer can reconnect,
	 * @host_heard_at is NULL. All QPs with peers on one host share it.
	 */
	unsigned long *host_heard_at;
	bool resumed; /* an earlier connection has carried requests */

	/* Written by the receiver, for the transmitter to tell the peer. */
	u32 accepted; /* requests carried out */
	u32 answered; /* responses received whole */
	u8 rnr_naks;
	u8 grants; /* RNR NAKs that have got a WQE; under the RQ's lock */
	u8 progress_acks; /* raised to force an Ack that repeats the last */
	/* Requests are dropped until the peer's Resume, or on UC for one message. */
	bool rnr_dropping;
	bool changed;
	unsigned long changed_at;
	struct weft_ack_delay delay;

	/*
	 * The receiver writes @peer_rnr, the encoded RNR NAK of the peer's
	 * latest Ack. The ACK timeout runs from @received_at, which the
	 * receiver sets when any data arrives, and the transmitter in
	 * weft_timeout_watch().
	 */
	u16 peer_rnr;
	unsigned long received_at;
	bool peer_left; /* set by the receiver: the peer will not reconnect */

	/* The transmitter's. The first three are from the last Ack it sent. */
	u32 sent_accepted;
	u16 sent_rnr;
	u8 sent_progress_acks;
	u8 resumes;
	bool rnr_waiting; /* for the peer to post a receive */
	unsigned long rnr_deadline;
	u32 first_answered; /* what the first Ack is to say of @answered */
	bool opening; /* it has yet to act on the peer's first frame */
	bool comm_est_due; /* the peer's first request raises IB_EVENT_COMM_EST */
	bool leaving; /* the next Ack is the QP's last */
	bool timed_out; /* the ACK timeout has ended the connection */
	/* The send queue's weight at the latest RNR NAK, and the most to frame. */
	u64 nak_weight;
	u64 weight_limit;
};

struct weft_rdmap {
	/* Set by weft_rdmap_init(). */
	struct weft_sender sender;
	void (*raise)(struct weft_rdmap *rdmap, enum weft_cm_event event);
	struct weft_link *link;
	const struct weft_settings *settings;

	/*
	 * Set during MPA set-up and weft_rdmap_open(). @qp and @stream are
	 * valid until weft_rdmap_stop().
	 */
	struct weft_qp *qp;
	struct weft_stream *stream;
	bool initiator;
	bool acked; /* WQEs complete on the peer's Ack: see ack.c */
	bool check_qp_access; /* qp_access_flags apply, as on InfiniBand */
	/* If @acked, the ORD changes at RTS, under the QP's send mutex. */
	struct weft_mpa_agreed agreed;

	/* Written under the connection's mutex, and read by the receiver. */
	enum weft_rx_mode rx_mode;

	/* Written by the receiver, and read by the transmitter. */
	bool frame_received;
	bool rtr_outstanding; /* our ready-to-receive Read awaits its response */
	bool peer_greeted;
	u16 features;

	/* Guards @failure. */
	spinlock_t failure_lock;
	struct weft_failure failure;

	struct weft_responses responses;
	struct weft_transmitter tx;
	struct weft_receiver rx;
	struct weft_acks acks;
};

static inline struct weft_rdmap *to_weft_rdmap(struct weft_sender *sender)
{
	return container_of(sender, struct weft_rdmap, sender);
}

/* Have both ends announced WEFT_FEATURE_RECONNECT? */
static inline bool weft_rdmap_reconnects(const struct weft_rdmap *rdmap)
{
	return rdmap->acks.host_heard_at;
}

/* rdmap.c */
void weft_rdmap_init(struct weft_rdmap *rdmap, struct weft_link *link,
		     const struct weft_settings *settings,
		     void (*raise)(struct weft_rdmap *rdmap,
				   enum weft_cm_event event));
int weft_rdmap_open(struct weft_rdmap *rdmap, struct weft_qp *qp,
		    struct weft_stream *stream, bool initiator);
void weft_rdmap_disable(struct weft_rdmap *rdmap);
void weft_rdmap_close(struct weft_rdmap *rdmap);
void weft_rdmap_terminate(struct weft_rdmap *rdmap);
void weft_rdmap_stop(struct weft_rdmap *rdmap);
void weft_rdmap_exit(struct weft_rdmap *rdmap);

/* error.c */
void weft_rdmap_note(struct weft_rdmap *rdmap, int error, const char *cause);
void weft_rdmap_break(struct weft_rdmap *rdmap, int error, const char *cause);
void weft_rdmap_fault(struct weft_rdmap *rdmap, enum weft_fault fault,
		      const struct weft_parser *culprit, bool completed);

/* transmit.c */
void weft_transmit_last_ack(struct weft_rdmap *rdmap, bool leaving);
bool weft_rdmap_large_frames(const struct weft_rdmap *rdmap);

/* receive.c */
u32 weft_receive(struct weft_rdmap *rdmap, const void *data, u32 length);
void weft_receive_done(struct weft_rdmap *rdmap);
bool weft_receive_is_truncated(const struct weft_rdmap *rdmap);

/* ack.c */
void weft_acks_init(struct weft_rdmap *rdmap, u16 features, u16 peer_ird,
		    u32 peer_receive_psn);
void weft_acks_update_ord(struct weft_rdmap *rdmap);
bool weft_acks_saw_request(const struct weft_rdmap *rdmap);

/* reconnect.c */
bool weft_rdmap_can_resume(const struct weft_rdmap *rdmap);
void weft_rdmap_resume(struct weft_rdmap *rdmap, struct weft_rdmap *old);

/* timeout.c */
unsigned long weft_time_left(unsigned long since, unsigned long limit);
unsigned long weft_extra_time(const struct weft_qp *qp,
			      unsigned long stalled_at,
			      unsigned long host_heard_at, u32 peer_timeout_ms);

#endif
