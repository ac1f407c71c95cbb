/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * One TCP connection, from its dial or its arrival to its teardown: the table
 * in proto/cm.c, MPA set-up and deadlines. The data path is the embedded struct
 * weft_rdmap.
 *
 * iwcm/ and rendezvous/ are the two ways to connect. Each embeds a struct
 * weft_conn in a struct of its own, and supplies a struct weft_conn_ops.
 */
#ifndef WEFT_CONN_H
#define WEFT_CONN_H

#include "rdmap/rdmap.h"

/*
 * What differs between the ways to connect. The callbacks run under the
 * connection's mutex, except where it says otherwise.
 */
struct weft_conn_ops {
	/* MPA requests are sent and passed on in the order of the connects. */
	bool ordered;
	/* A responder is established only when the initiator's first frame comes. */
	bool up_on_first_frame;
	/* A peer that refuses MPA revision 2 is dialled again with revision 1. */
	bool may_downgrade;
	/* An adapter's TCP engine may carry a dial. */
	bool may_offload;
	/*
	 * A reject shares its TCP segment with the FIN. The initiator then never
	 * closes first, which would leave its port in TIME_WAIT.
	 */
	bool fin_with_reject;
	/* Every request is answered, with an Ack if with nothing else. */
	bool acked;

	/*
	 * An MPA request has arrived. Sees to it that it is accepted or rejected
	 * later, or returns an error to have it rejected now.
	 */
	int (*request)(struct weft_conn *conn);
	/* Optional. The request can no longer be accepted or rejected. */
	void (*unpublish)(struct weft_conn *conn);
	/*
	 * Called when the connection is given its QP, with the @context of
	 * weft_conn_params. The QP's control mutex is held. The connection's
	 * mutex is held only for a responder.
	 */
	void (*bind)(struct weft_conn *conn, void *context);
	/*
	 * Optional. Returns what is wrong with an MPA reply that accepts, or
	 * NULL. It runs inside a stream event, without the mutex.
	 */
	const char *(*check_reply)(struct weft_conn *conn);
	/* The data path is about to start. The QP's send mutex is held too. */
	void (*open)(struct weft_conn *conn);
	/*
	 * Tells the consumer that the connection is up. It may fail only for an
	 * initiator, which breaks the connection.
	 */
	int (*established)(struct weft_conn *conn);
	/*
	 * Optional. The first step of teardown, once the stream is detached. It
	 * may change whether the stream is @reset. Returns true if the QP, if
	 * any, is to stay as it is, and no failure is to be reported.
	 */
	bool (*detach)(struct weft_conn *conn, bool *reset);
	/* Optional. The last step of teardown. The QP may have been freed. */
	void (*closed)(struct weft_conn *conn);
	/*
	 * Frees the connection after its last reference has gone. The
	 * connection's mutex is not held, but the caller may hold others.
	 */
	void (*free)(struct weft_conn *conn);
};

/* What a connection is given when it connects or accepts. */
struct weft_conn_params {
	struct weft_qp *qp;
	const void *data; /* MPA private data */
	u32 data_length;
	u32 ird;
	u32 ord;
	void *context; /* for the bind callback */
};

/* A listener's connections that TCP has accepted, until their MPA request. */
struct weft_half_open {
	/* Guards the fields below. */
	spinlock_t lock;
	struct list_head conns;
	u32 count;
};

struct weft_handshake {
	/* What we send. */
	struct weft_mpa_wanted wanted;
	u8 data[WEFT_START_MAX_SENT - WEFT_START_HEADER];
	u8 data_length;

	/*
	 * The peer's MPA request or reply. The stream's data event writes these
	 * fields until @finished is set, and CM events read them afterwards.
	 */
	struct weft_start peer;
	u8 frame[WEFT_START_MAX_RECEIVED];
	u16 received;
	bool finished;

	bool paused; /* data has come behind that frame, and waits in the stream */
};

struct weft_conn {
	/* Fixed before the stream is attached. */
	struct kref ref;
	const struct weft_conn_ops *ops;
	struct weft_link *link;
	struct net *net;
	bool initiator;
	bool to_self; /* the QP is its own peer, over a socket that loops back */
	int vrf; /* of a dial */

	unsigned long events; /* a bit for each pending enum weft_cm_event */
	struct work_struct dial_work;
	struct work_struct event_work;
	struct delayed_work deadline_work;

	/* Guards the fields below. Stream events read some of them without it. */
	struct mutex mutex;
	enum weft_cm_state state;
	struct weft_settings settings;
	u8 tos;
	bool options_changed; /* since an accepted stream was attached */
	struct weft_stream *stream;
	struct sockaddr_storage local;
	struct sockaddr_storage remote;
	struct weft_half_open *half_open; /* NULL unless it is on that list */
	struct list_head half_open_node;
	struct weft_qp *qp;
	bool open; /* the stream's data goes to @rdmap, not to @handshake */
	bool established; /* the consumer has been told that it is up */
	char transport[sizeof_field(struct weft_stream_ops, name)];

	/* Written by a dial, and by a stream event before WEFT_EV_DECLINED. */
	enum weft_fallback fallback;

	struct weft_handshake handshake;
	struct weft_rdmap rdmap;
};

/*
 * Ordered workqueues, for dials and for MPA requests. They are separate so that
 * no request waits behind a burst of dials.
 */
extern struct workqueue_struct *weft_dial_wq;
extern struct workqueue_struct *weft_handshake_wq;

static inline void weft_conn_get(struct weft_conn *conn)
{
	kref_get(&conn->ref);
}

/* Is MPA set-up over? If so, rdmap.agreed and @transport can be read. */
static inline bool weft_conn_is_open(const struct weft_conn *conn)
{
	/* Pairs with the release in open_data_path(). */
	return smp_load_acquire(&conn->open);
}

/* Records why the connection is ending, unless a cause is known already. */
static inline void weft_conn_note(struct weft_conn *conn, int error,
				  const char *cause)
{
	weft_rdmap_note(&conn->rdmap, error, cause);
}

/*
 * Records a cause, and has the connection reset. Callable in softirq context.
 */
static inline void weft_conn_break(struct weft_conn *conn, int error,
				   const char *cause)
{
	weft_rdmap_break(&conn->rdmap, error, cause);
}

/* event.c */
void weft_conn_put(struct weft_conn *conn);
void weft_conn_raise(struct weft_conn *conn, enum weft_cm_event event);
void weft_conn_queue_dial(struct weft_conn *conn);
void weft_conn_init_deadline(struct weft_conn *conn);
void weft_conn_set_deadline(struct weft_conn *conn, u32 ms);
void weft_conn_drop_deadline(struct weft_conn *conn);

/* control.c */
void weft_conn_init(struct weft_conn *conn, const struct weft_conn_ops *ops,
		    struct weft_link *link, struct net *net);
void weft_conn_handle(struct weft_conn *conn, enum weft_cm_event event);
bool weft_conn_is_closed(struct weft_conn *conn);
bool weft_conn_withdraw(struct weft_conn *conn, enum weft_cm_state latest);
int weft_conn_bind(struct weft_conn *conn,
		   const struct weft_conn_params *params);
int weft_conn_accept(struct weft_conn *conn,
		     const struct weft_conn_params *params);
int weft_conn_reject(struct weft_conn *conn, const void *data, u32 length);

/* teardown.c */
void weft_conn_tear_down(struct weft_conn *conn, enum weft_cm_state state,
			 bool reset);

/* qp.c */
struct weft_conn *weft_qp_get_conn(struct weft_qp *qp);
bool weft_qp_tell_conn(struct weft_qp *qp, enum weft_cm_event event);
void weft_qp_abort(struct weft_qp *qp);

/* stream.c */
void weft_conn_attach(struct weft_conn *conn);
void weft_conn_reattach(struct weft_conn *conn);
void weft_conn_resume_if_paused(struct weft_conn *conn);
void weft_conn_dial(struct weft_conn *conn);
void weft_conn_redial(struct weft_conn *conn);
void weft_conn_fall_back(struct weft_conn *conn);
bool weft_conn_extend_peer_timeout(struct weft_conn *conn, u8 retries);

/* handshake.c */
void weft_handshake_init(struct weft_conn *conn);
int weft_handshake_set_data(struct weft_conn *conn, const void *data,
			    u32 length);
u32 weft_handshake_receive(struct weft_conn *conn, const u8 *data, u32 length);
bool weft_handshake_may_downgrade(const struct weft_conn *conn, int error);
void weft_handshake_downgrade(struct weft_conn *conn);
void weft_handshake_request(struct weft_conn *conn);
void weft_handshake_reply(struct weft_conn *conn, bool reject);

/* half_open.c */
void weft_half_open_init(struct weft_half_open *list);
void weft_half_open_add(struct weft_half_open *list, struct weft_conn *conn,
			struct weft_stream *stream,
			const struct sockaddr_storage *local);
void weft_half_open_remove(struct weft_conn *conn);
void weft_half_open_clear(struct weft_half_open *list);

/* report.c */
int weft_report_established(struct weft_conn *conn);
const char *weft_failure_text(const struct weft_failure *failure);
void weft_report_failure(struct weft_conn *conn, enum weft_cm_state state);
void weft_report_stall(struct weft_conn *conn);
void weft_report_to_qp(struct weft_conn *conn);

#endif
