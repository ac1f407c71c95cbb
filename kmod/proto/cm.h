/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The life of a connection, as a table. conn/control.c carries it out. */
#ifndef WEFT_PROTO_CM_H
#define WEFT_PROTO_CM_H

#include "proto/base.h"

enum weft_cm_state {
	WEFT_CM_IDLE,
	WEFT_CM_CONNECTING,
	WEFT_CM_AWAIT_REPLY,
	WEFT_CM_AWAIT_REQUEST,
	WEFT_CM_AWAIT_ACCEPT,
	WEFT_CM_ESTABLISHED,
	WEFT_CM_CLOSING,
	WEFT_CM_TERMINATING,
	WEFT_CM_CLOSED,
	WEFT_CM_STATES,
};

/* Events that are pending together are handled in this order. */
enum weft_cm_event {
	WEFT_EV_CONNECT, /* the consumer connects */
	WEFT_EV_INCOMING, /* a listener took a TCP connection */
	WEFT_EV_CONNECTED, /* our TCP connection is up */
	WEFT_EV_DECLINED, /* an adapter leaves the dial to a socket */
	WEFT_EV_START_FRAME, /* a request, or a reply that accepts */
	WEFT_EV_REJECTED, /* a reply that rejects */
	WEFT_EV_DOWNGRADE, /* the peer refuses MPA revision 2 */
	WEFT_EV_ACCEPT, /* the consumer accepts */
	WEFT_EV_REJECT, /* the consumer rejects, or its backlog is full */
	WEFT_EV_READY, /* the peer's first frame arrived */
	WEFT_EV_TERMINATED, /* the peer sent a Terminate */
	WEFT_EV_FAULT, /* we have a Terminate to send */
	WEFT_EV_FIN, /* the peer closed, between messages */
	WEFT_EV_BROKEN, /* the connection has to be reset */
	WEFT_EV_TIMEOUT, /* the state's deadline passed */
	WEFT_EV_EVICT, /* the listener is gone, or needs the room */
	WEFT_EV_CLOSE, /* the consumer disconnects */
	WEFT_EV_ABORT, /* the QP is failed, reset or destroyed */
	WEFT_CM_EVENTS,
};

enum weft_cm_action {
	WEFT_DO_NOTHING,
	WEFT_DO_DIAL,
	WEFT_DO_REDIAL,
	WEFT_DO_FALL_BACK,
	WEFT_DO_ATTACH,
	WEFT_DO_REQUEST,
	WEFT_DO_PASS_REQUEST,
	WEFT_DO_ACCEPT,
	WEFT_DO_REJECT,
	WEFT_DO_CONFIRM,
	WEFT_DO_DROP_DEADLINE,
	WEFT_DO_DRAIN,
	WEFT_DO_TERMINATE,
	WEFT_DO_CLOSE,
	WEFT_DO_RESET,
};

struct weft_cm_move {
	enum weft_cm_state next;
	enum weft_cm_action action;
};

struct weft_cm_move weft_cm_move(enum weft_cm_state state,
				 enum weft_cm_event event);
const char *weft_cm_state_name(enum weft_cm_state state);
const char *weft_cm_event_name(enum weft_cm_event event);

#endif
