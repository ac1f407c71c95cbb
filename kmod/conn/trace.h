/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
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
	TP_PROTO(const struct weft_conn *conn, enum weft_cm_state stage,
		 const char *cause),
	TP_ARGS(conn, stage, cause),
	TP_STRUCT__entry(
		__field(u32, qpn)
		__field(int, error)
		__array(char, peer, 56)
		__array(char, stage, 28)
		__array(char, cause, 48)
	),
	TP_fast_assign(
		__entry->qpn = WEFT_TRACE_QPN(conn);
		__entry->error = conn->failure.error;
		WEFT_TRACE_PEER(conn);
		WEFT_TRACE_TEXT(stage, weft_cm_state_name(stage));
		WEFT_TRACE_TEXT(cause, cause);
	),
	TP_printk("qp=%u peer=%s while %s: %s (%d)", __entry->qpn, __entry->peer,
		  __entry->stage, __entry->cause, __entry->error)
);

TRACE_EVENT(weft_terminate,
	TP_PROTO(const struct weft_conn *conn, enum weft_fault fault,
		 bool received),
	TP_ARGS(conn, fault, received),
	TP_STRUCT__entry(
		__field(u32, qpn)
		__field(bool, received)
		__field(u8, layer)
		__field(u8, type)
		__field(u8, code)
	),
	TP_fast_assign(
		__entry->qpn = WEFT_TRACE_QPN(conn);
		__entry->received = received;
		__entry->layer = weft_fault_layer(fault);
		__entry->type = weft_fault_type(fault);
		__entry->code = fault & 0xff;
	),
	TP_printk("qp=%u %s layer=%u type=%u code=%u", __entry->qpn,
		  __entry->received ? "received" : "sent", __entry->layer,
		  __entry->type, __entry->code)
);

DECLARE_EVENT_CLASS(weft_segment_class,
	TP_PROTO(const struct weft_conn *conn,
		 const struct weft_segment *segment),
	TP_ARGS(conn, segment),
	TP_STRUCT__entry(
		__field(u64, offset)
		__field(u32, qpn)
		__field(u32, stag)
		__field(u32, msn)
		__field(u32, length)
		__field(u8, opcode)
		__field(bool, last)
	),
	TP_fast_assign(
		__entry->offset = segment->offset;
		__entry->qpn = WEFT_TRACE_QPN(conn);
		__entry->stag = segment->stag;
		__entry->msn = segment->msn;
		__entry->length = segment->length;
		__entry->opcode = segment->opcode;
		__entry->last = segment->last;
	),
	TP_printk("qp=%u opcode=%u stag=%#x offset=%#llx msn=%u length=%u last=%d",
		  __entry->qpn, __entry->opcode, __entry->stag, __entry->offset,
		  __entry->msn, __entry->length, __entry->last)
);

#define WEFT_SEGMENT_EVENT(name)					\
	DEFINE_EVENT(weft_segment_class, name,				\
		TP_PROTO(const struct weft_conn *conn,			\
			 const struct weft_segment *segment),		\
		TP_ARGS(conn, segment))

WEFT_SEGMENT_EVENT(weft_frame_sent);
WEFT_SEGMENT_EVENT(weft_frame_received);
WEFT_SEGMENT_EVENT(weft_receive_wait);

/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH conn
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
