// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The connection state machine: for each state and event, the next state and
 * the action. conn/control.c looks moves up here and carries them out.
 */
#include "proto/cm.h"

#define GO(state, action) { WEFT_CM_##state, WEFT_DO_##action }
#define CLOSE GO(CLOSED, CLOSE)
#define RESET GO(CLOSED, RESET)

/* clang-format off */

/* A pair that is not listed changes nothing. */
static const struct weft_cm_move moves[WEFT_CM_STATES][WEFT_CM_EVENTS] = {
	[WEFT_CM_IDLE] = {
		[WEFT_EV_CONNECT]	= GO(CONNECTING, DIAL),
		[WEFT_EV_INCOMING]	= GO(AWAIT_REQUEST, ATTACH),
		[WEFT_EV_CLOSE]		= RESET,
		[WEFT_EV_ABORT]		= RESET,
	},
	[WEFT_CM_CONNECTING] = {
		[WEFT_EV_CONNECTED]	= GO(AWAIT_REPLY, REQUEST),
		[WEFT_EV_DECLINED]	= GO(CONNECTING, FALL_BACK),
		[WEFT_EV_FIN]		= RESET,
		[WEFT_EV_BROKEN]	= RESET,
		[WEFT_EV_TIMEOUT]	= RESET,
		[WEFT_EV_CLOSE]		= RESET,
		[WEFT_EV_ABORT]		= RESET,
	},
	[WEFT_CM_AWAIT_REPLY] = {
		[WEFT_EV_START_FRAME]	= GO(ESTABLISHED, CONFIRM),
		[WEFT_EV_REJECTED]	= CLOSE,
		[WEFT_EV_DOWNGRADE]	= GO(CONNECTING, REDIAL),
		[WEFT_EV_FIN]		= RESET,
		[WEFT_EV_BROKEN]	= RESET,
		[WEFT_EV_TIMEOUT]	= RESET,
		[WEFT_EV_CLOSE]		= RESET,
		[WEFT_EV_ABORT]		= RESET,
	},
	/*
	 * A bad request gets an RST, because RNICs retry with MPA revision 1
	 * after an RST, but not after a FIN.
	 */
	[WEFT_CM_AWAIT_REQUEST] = {
		[WEFT_EV_START_FRAME]	= GO(AWAIT_ACCEPT, PASS_REQUEST),
		[WEFT_EV_FIN]		= RESET,
		[WEFT_EV_BROKEN]	= RESET,
		[WEFT_EV_TIMEOUT]	= RESET,
		[WEFT_EV_EVICT]		= RESET,
		[WEFT_EV_ABORT]		= RESET,
	},
	[WEFT_CM_AWAIT_ACCEPT] = {
		[WEFT_EV_ACCEPT]	= GO(ESTABLISHED, ACCEPT),
		[WEFT_EV_REJECT]	= GO(CLOSED, REJECT),
		[WEFT_EV_FIN]		= RESET,
		[WEFT_EV_BROKEN]	= RESET,
		[WEFT_EV_TIMEOUT]	= GO(CLOSED, REJECT),
		[WEFT_EV_ABORT]		= RESET,
	},
	/*
	 * A Send completes once TCP has it, so even an abort closes in order,
	 * and lets TCP deliver it.
	 */
	[WEFT_CM_ESTABLISHED] = {
		[WEFT_EV_READY]		= GO(ESTABLISHED, DROP_DEADLINE),
		[WEFT_EV_TERMINATED]	= CLOSE,
		[WEFT_EV_FAULT]		= GO(TERMINATING, TERMINATE),
		[WEFT_EV_FIN]		= CLOSE,
		[WEFT_EV_BROKEN]	= RESET,
		[WEFT_EV_TIMEOUT]	= RESET,
		[WEFT_EV_CLOSE]		= GO(CLOSING, DRAIN),
		[WEFT_EV_ABORT]		= CLOSE,
	},
	[WEFT_CM_CLOSING] = {
		[WEFT_EV_TERMINATED]	= CLOSE,
		[WEFT_EV_FAULT]		= GO(TERMINATING, TERMINATE),
		[WEFT_EV_FIN]		= CLOSE,
		[WEFT_EV_BROKEN]	= RESET,
		[WEFT_EV_TIMEOUT]	= CLOSE,
		[WEFT_EV_ABORT]		= CLOSE,
	},
	[WEFT_CM_TERMINATING] = {
		[WEFT_EV_TERMINATED]	= CLOSE,
		[WEFT_EV_FIN]		= CLOSE,
		[WEFT_EV_BROKEN]	= RESET,
		[WEFT_EV_TIMEOUT]	= CLOSE,
		[WEFT_EV_ABORT]		= CLOSE,
	},
};

/* clang-format on */

struct weft_cm_move weft_cm_move(enum weft_cm_state state,
				 enum weft_cm_event event)
{
	struct weft_cm_move move = moves[state][event];

	if (move.action == WEFT_DO_NOTHING)
		move.next = state;
	return move;
}

const char *weft_cm_state_name(enum weft_cm_state state)
{
	static const char *const names[WEFT_CM_STATES] = {
		[WEFT_CM_IDLE] = "idle",
		[WEFT_CM_CONNECTING] = "connecting",
		[WEFT_CM_AWAIT_REPLY] = "awaiting the MPA reply",
		[WEFT_CM_AWAIT_REQUEST] = "awaiting the MPA request",
		[WEFT_CM_AWAIT_ACCEPT] = "awaiting accept",
		[WEFT_CM_ESTABLISHED] = "established",
		[WEFT_CM_CLOSING] = "closing",
		[WEFT_CM_TERMINATING] = "terminating",
		[WEFT_CM_CLOSED] = "closed",
	};

	return names[state];
}

const char *weft_cm_event_name(enum weft_cm_event event)
{
	static const char *const names[WEFT_CM_EVENTS] = {
		[WEFT_EV_CONNECT] = "connect",
		[WEFT_EV_INCOMING] = "incoming",
		[WEFT_EV_CONNECTED] = "connected",
		[WEFT_EV_DECLINED] = "declined",
		[WEFT_EV_START_FRAME] = "start frame",
		[WEFT_EV_REJECTED] = "rejected",
		[WEFT_EV_DOWNGRADE] = "downgrade",
		[WEFT_EV_ACCEPT] = "accept",
		[WEFT_EV_REJECT] = "reject",
		[WEFT_EV_READY] = "ready",
		[WEFT_EV_TERMINATED] = "terminated",
		[WEFT_EV_FAULT] = "fault",
		[WEFT_EV_FIN] = "FIN",
		[WEFT_EV_BROKEN] = "broken",
		[WEFT_EV_TIMEOUT] = "timeout",
		[WEFT_EV_EVICT] = "evict",
		[WEFT_EV_CLOSE] = "close",
		[WEFT_EV_ABORT] = "abort",
	};

	return names[event];
}
