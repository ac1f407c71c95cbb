/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A connection has three owners: control, under its mutex; the transmitter,
 * under the QP's send mutex; and the receiver, inside the stream's events.
 */
#ifndef WEFT_CONN_CONN_H
#define WEFT_CONN_CONN_H

#include "conn/qp.h"
#include "mem/access.h"
#include "proto/ack.h"
#include "proto/cm.h"
#include "proto/hello.h"
#include "proto/parser.h"

/* Where accepted TCP connections wait for their MPA request. */
struct weft_lobby {
	/* Passes a request on, or notes why not and returns an error. */
	int (*offer)(struct weft_lobby *lobby, struct weft_conn *conn);

	/* Guards the fields below. */
	spinlock_t lock;
	struct list_head conns;
	u32 count;
};

struct weft_handshake {
	struct weft_wishes wishes;
	u8 data[WEFT_START_MAX_SENT - WEFT_START_HEADER];
	u8 data_length;
	struct weft_hello hello; /* in a rendezvous */

	/* The stream's until it has raised an event for them. */
	struct weft_start peer;
	struct weft_hello peer_hello;
	u8 frame[WEFT_START_MAX_RECEIVED];
	u16 received;
	bool finished;
};

/* The first thing that went wrong. */
struct weft_failure {
	int error;
	const char *cause; /* NULL if @error or the Terminate says it all */
	struct weft_terminate terminate;
	bool from_peer;
	bool completed; /* a completion's status tells the consumer */
	u8 body[WEFT_MAX_BODY]; /* of our Terminate */
	u8 body_length;
};

/* What we owe the peer for a Read or an atomic. */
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

/* Filled by the receiver, emptied by the transmitter. */
struct weft_responses {
	struct weft_response *slots;
	u32 mask;
	u32 head;
	u32 tail;
};

/* Bytes in a page of ours, on which it holds a reference. */
struct weft_batch {
	struct page *page;
	u32 offset;
	u32 length;
};

enum weft_goal {
	WEFT_GOAL_RUN,
	WEFT_GOAL_CLOSE, /* finish all work, then shut down */
	WEFT_GOAL_TERMINATE,
	WEFT_GOAL_SHUTDOWN, /* once TCP has taken the batch */
	WEFT_GOAL_HALTED, /* by a fault, until control asks for the Terminate */
	WEFT_GOAL_NONE,
};

enum weft_source {
	WEFT_SOURCE_NONE,
	WEFT_SOURCE_REQUEST,
	WEFT_SOURCE_RESPONSE,
};

struct weft_transmitter {
	enum weft_goal goal;
	struct weft_framer framer;
	struct weft_path path;
	struct weft_batch unsent;
	enum weft_send_end unsent_end;
	u32 next_msn[WEFT_QUEUES];
	u32 messages; /* that an Ack would count */
	enum weft_rtr rtr_due;
	bool greeted;
	bool responses_first;
	bool responses_broken;
	bool read_asked; /* since the last atomic */

	/* The message that is partly framed. */
	enum weft_source source;
	u32 done;
	struct weft_cursor cursor;
	bool immediate_due;
};

struct weft_receiver {
	struct weft_parser parser;
	struct weft_path path;
	bool broken;
	bool completed; /* a completion will tell of the fault */
	bool kick_due;
	bool rtr_read_seen;

	/* The receive being filled, if @receiving. */
	struct weft_recv_entry *receive;
	bool receiving;
	enum ib_wc_status receive_status;
	u32 receive_length;
	struct weft_cursor receive_cursor;
	struct weft_path receive_path; /* an SRQ has a PD of its own */

	/* A Send that has found no receive. */
	bool waiting;
	unsigned long wait_until;
	struct weft_waiter waiter;
	struct delayed_work wait_work;

	/* The Read being answered. */
	struct weft_request *read;
	u32 read_done;
	struct weft_cursor read_cursor;

	u32 write_length; /* for the Immediate that may follow */
	bool in_write;
	u8 tail[WEFT_WORD]; /* the end of a Write, which waits for its CRC */
};

/* What a rendezvous connection keeps for InfiniBand's sake: see ack.c. */
struct weft_acks {
	/* The receiver's, for the transmitter to tell the peer. */
	u32 accepted;
	u8 refusals;
	u8 grants; /* written under the receive queue's lock */
	u8 beats; /* Acks that are due though they say nothing new */
	bool refusing;
	bool changed;
	unsigned long changed_at;

	/* From the peer. @news is the offset of its latest Ack. */
	u16 news;
	unsigned long heard_at;

	/* The transmitter's. */
	u32 told_accepted;
	u16 told_news;
	u8 told_beats;
	u8 resumes;
	bool refused;
	unsigned long refused_until;
};

struct weft_conn {
	struct kref ref;
	struct weft_link *link;
	struct net *net;
	struct weft_settings settings;
	bool initiator;
	bool rendezvous; /* made by ibv_modify_qp(), not by rdma_cm */
	bool to_self;
	u8 tos;
	int vrf; /* of a dial */
	bool options_changed; /* since an accepted stream was attached */

	unsigned long events;
	struct work_struct dial_work;
	struct work_struct event_work;
	struct delayed_work deadline_work;

	/* Guards the fields below. The other owners only read them. */
	struct mutex mutex;
	enum weft_cm_state state;
	struct weft_stream *stream;
	struct sockaddr_storage local;
	struct sockaddr_storage remote;
	struct weft_lobby *lobby; /* until the request has come */
	struct list_head in_lobby;
	u32 cookie; /* while on offer */
	struct weft_qp *qp;
	struct iw_cm_id *cm_id;
	bool announced; /* the consumer has been told that it is up */
	bool harmless; /* its end fails no QP, and is not worth a word */
	enum weft_fallback fallback;
	char transport[sizeof_field(struct weft_stream_ops, name)];
	struct weft_terms terms;
	struct weft_handshake handshake;

	/* Set by control, for the receiver. */
	bool open;
	bool closing;
	bool deaf; /* whatever still arrives is dropped */
	/* Set by the receiver, for the transmitter. */
	bool heard;
	bool rtr_unanswered;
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

enum weft_progress {
	WEFT_FRAMED,
	WEFT_BUFFER_FULL,
	WEFT_NO_WORK,
	WEFT_WAITING, /* for something that will run the transmitter */
};

/* Why a run of the transmitter has left work behind. */
enum weft_leftover {
	WEFT_LEFT_NOTHING,
	WEFT_LEFT_NO_ROOM, /* the stream will say when it has some */
	WEFT_LEFT_OVER_BUDGET, /* the caller has to see to another run */
};

/* Ordered. They are two so that no request waits behind a burst of connects. */
extern struct workqueue_struct *weft_dial_wq;
extern struct workqueue_struct *weft_handshake_wq;

/* control.c */
struct weft_conn *weft_conn_create(struct weft_link *link, struct net *net);
void weft_conn_put(struct weft_conn *conn);
void weft_conn_raise(struct weft_conn *conn, enum weft_cm_event event);
void weft_conn_handle(struct weft_conn *conn, enum weft_cm_event event);
int weft_conn_adopt(struct weft_conn *conn, struct weft_qp *qp,
		    struct iw_cm_id *id, const struct iw_cm_conn_param *param);
bool weft_conn_withdraw(struct weft_conn *conn, enum weft_cm_state latest);
int weft_conn_connect(struct weft_qp *qp, struct iw_cm_id *id,
		      const struct iw_cm_conn_param *param);
int weft_conn_accept(struct weft_conn *conn, struct weft_qp *qp,
		     struct iw_cm_id *id, const struct iw_cm_conn_param *param);
int weft_conn_reject(struct weft_conn *conn, const void *data, u32 length);

static inline void weft_conn_get(struct weft_conn *conn)
{
	kref_get(&conn->ref);
}

/* Has the handshake given way to frames? The terms are settled if so. */
static inline bool weft_conn_is_open(const struct weft_conn *conn)
{
	/* Pairs with open_data_path(). */
	return smp_load_acquire(&conn->open);
}

/* After a rendezvous, the QP has rights of its own beside each region's. */
static inline bool weft_conn_allows(const struct weft_conn *conn, int access)
{
	return !conn->rendezvous ||
	       READ_ONCE(conn->qp->attr.qp_access_flags) & access;
}

/* stream.c */
void weft_conn_attach(struct weft_conn *conn);
void weft_conn_reattach(struct weft_conn *conn);
void weft_conn_dial(struct weft_conn *conn);
void weft_conn_redial(struct weft_conn *conn);
void weft_conn_fall_back(struct weft_conn *conn);
void weft_conn_heed_timeout(struct weft_conn *conn);
void weft_conn_take_ack_timeout(struct weft_conn *conn, int timeout);

/* handshake.c */
void weft_handshake_init(struct weft_conn *conn);
int weft_handshake_set_data(struct weft_conn *conn, const void *data,
			    u32 length);
u32 weft_handshake_receive(struct weft_conn *conn, const u8 *data, u32 length);
bool weft_handshake_may_downgrade(const struct weft_conn *conn, int error);
void weft_handshake_downgrade(struct weft_conn *conn);
void weft_handshake_request(struct weft_conn *conn);
void weft_handshake_reply(struct weft_conn *conn, bool reject);

/* lobby.c */
void weft_lobby_init(struct weft_lobby *lobby,
		     int (*offer)(struct weft_lobby *lobby,
				  struct weft_conn *conn));
void weft_lobby_admit(struct weft_lobby *lobby, struct weft_conn *conn);
void weft_lobby_leave(struct weft_conn *conn);
void weft_lobby_clear(struct weft_lobby *lobby);

/* listener.c */
int weft_listener_create(struct weft_link *link, struct iw_cm_id *id);
void weft_listener_destroy(struct iw_cm_id *id);
void weft_listener_forget(struct weft_conn *conn);
struct weft_conn *weft_offer_get(struct weft_link *link, unsigned long cookie);
void weft_offer_withdraw_all(struct weft_link *link);

/* report.c */
void weft_conn_note(struct weft_conn *conn, int error, const char *cause);
void weft_conn_break(struct weft_conn *conn, int error, const char *cause);
void weft_conn_give_up(struct weft_conn *conn, enum ib_wc_status status);
void weft_conn_fault(struct weft_conn *conn, enum weft_fault fault,
		     const struct weft_parser *culprit, bool completed);
void weft_conn_fail_read(struct weft_conn *conn, enum weft_fault fault, u32 msn,
			 const struct weft_read *rest);
void weft_conn_terminated(struct weft_conn *conn, const u8 *body, u32 length);
void weft_conn_notify(struct weft_conn *conn, struct weft_cq *cq);
int weft_report_up(struct weft_conn *conn);
const char *weft_failure_text(const struct weft_failure *failure);
void weft_report_failure(struct weft_conn *conn, enum weft_cm_state stage);
void weft_report_to_qp(struct weft_conn *conn);
void weft_report_down(struct weft_conn *conn);

/* transmit.c and compose.c */
void weft_transmit_init(struct weft_conn *conn);
enum weft_leftover weft_transmit(struct weft_conn *conn, int budget);
void weft_transmit_last_ack(struct weft_conn *conn);
bool weft_frames_are_large(const struct weft_conn *conn);
bool weft_compose_whole(struct weft_conn *conn, struct weft_segment *segment,
			const void *body, u32 length);
enum weft_progress weft_compose(struct weft_conn *conn);

/* ack.c */
void weft_acks_init(struct weft_conn *conn);
void weft_acks_count(struct weft_conn *conn);
void weft_acks_refuse(struct weft_conn *conn);
void weft_acks_grant(struct weft_waiter *waiter);
enum weft_fault weft_acks_hear_ack(struct weft_conn *conn);
enum weft_fault weft_acks_hear_resume(struct weft_conn *conn);
void weft_acks_receive_done(struct weft_conn *conn);
void weft_acks_compose(struct weft_conn *conn);
bool weft_acks_may_start(struct weft_conn *conn, struct weft_request *request);
void weft_acks_watch(struct weft_conn *conn, bool was_busy);

/* receive.c */
int weft_receive_init(struct weft_conn *conn);
u32 weft_receive(struct weft_conn *conn, const void *data, u32 length);
void weft_receive_done(struct weft_conn *conn);
void weft_receive_stop(struct weft_conn *conn);

/* respond.c */
int weft_responses_init(struct weft_conn *conn);
enum weft_fault weft_respond_to_read(struct weft_conn *conn,
				     const struct weft_read *read);
enum weft_fault weft_respond_to_atomic(struct weft_conn *conn, const u8 *body);
enum weft_fault weft_source_fault(enum weft_denial denial);

static inline struct weft_response *weft_response_due(struct weft_conn *conn)
{
	struct weft_responses *responses = &conn->responses;

	/* Pairs with the receiver's release in respond.c. */
	if (smp_load_acquire(&responses->head) == responses->tail)
		return NULL;
	return &responses->slots[responses->tail & responses->mask];
}

static inline void weft_response_framed(struct weft_conn *conn)
{
	/* Pairs with the receiver's acquire in respond.c. */
	smp_store_release(&conn->responses.tail, conn->responses.tail + 1);
}

#endif
