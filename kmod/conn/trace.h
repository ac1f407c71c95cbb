/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Tracepoints for connection states and failures. Their names and fields are
 * stable.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM weft

#if !defined(WEFT_CONN_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define WEFT_CONN_TRACE_H

#include <linux/tracepoint.h>

#include "conn/conn.h"

/* clang-format off */

#define WEFT_TRACE_QPN(conn) ((conn)->qp ? (conn)->qp->ibqp.qp_num : 0)
#define WEFT_TRACE_TEXT(field, text) \
	strscpy(__entry->field, text, sizeof(__entry->field))
#define WEFT_TRACE_PEER(conn) \
	snprintf(__entry->peer, sizeof(__entry->peer), "%pISpc", &(conn)->remote)

TRACE_EVENT(weft_cm,
	TP_PROTO(const struct weft_conn *conn, enum weft_cm_event event,
		 enum weft_cm_state next),
	TP_ARGS(conn, event, next),
	TP_STRUCT__entry(
		__field(u32, qpn)
		__array(char, peer, 56)
		__array(char, from, 28)
		__array(char, event, 12)
		__array(char, to, 28)
	),
	TP_fast_assign(
		__entry->qpn = WEFT_TRACE_QPN(conn);
		WEFT_TRACE_PEER(conn);
		WEFT_TRACE_TEXT(from, weft_cm_state_name(conn->state));
		WEFT_TRACE_TEXT(event, weft_cm_event_name(event));
		WEFT_TRACE_TEXT(to, weft_cm_state_name(next));
	),
	TP_printk("qp=%u peer=%s %s: %s -> %s", __entry->qpn, __entry->peer,
		  __entry->event, __entry->from, __entry->to)
);

TRACE_EVENT(weft_failure,
	TP_PROTO(const struct weft_conn *conn, enum weft_cm_state state,
		 const char *cause),
	TP_ARGS(conn, state, cause),
	TP_STRUCT__entry(
		__field(u32, qpn)
		__field(int, error)
		__array(char, peer, 56)
		__array(char, stage, 28)
		__array(char, cause, 48)
	),
	TP_fast_assign(
		__entry->qpn = WEFT_TRACE_QPN(conn);
		__entry->error = conn->rdmap.failure.error;
		WEFT_TRACE_PEER(conn);
		WEFT_TRACE_TEXT(stage, weft_cm_state_name(state));
		WEFT_TRACE_TEXT(cause, cause);
	),
	TP_printk("qp=%u peer=%s while %s: %s (%d)", __entry->qpn, __entry->peer,
		  __entry->stage, __entry->cause, __entry->error)
);

/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH conn
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
