/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Tracepoints for datagrams. Their names and fields are stable. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM weft

#if !defined(WEFT_DATAGRAM_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define WEFT_DATAGRAM_TRACE_H

#include <linux/tracepoint.h>

#include "datagram/datagram.h"

/* clang-format off */

TRACE_EVENT(weft_datagram_sent,
	TP_PROTO(const struct weft_qp *qp, const struct weft_send_wqe *wqe,
		 int error),
	TP_ARGS(qp, wqe, error),
	TP_STRUCT__entry(
		__field(u32, qpn)
		__field(u32, peer_qpn)
		__field(u32, length)
		__field(int, error)
		__array(u8, peer, 16)
	),
	TP_fast_assign(
		__entry->qpn = qp->ibqp.qp_num;
		__entry->peer_qpn = wqe->entry.path.qp_num;
		__entry->length = wqe->length;
		__entry->error = error;
		memcpy(__entry->peer, wqe->entry.dgid, 16);
	),
	TP_printk("qp=%u peer=%pI6c peer_qp=%u length=%u error=%d",
		  __entry->qpn, __entry->peer, __entry->peer_qpn,
		  __entry->length, __entry->error)
);

TRACE_EVENT(weft_datagram_received,
	TP_PROTO(const struct weft_arrival *arrival, enum weft_counter outcome),
	TP_ARGS(arrival, outcome),
	TP_STRUCT__entry(
		__field(u32, qpn)
		__field(u32, peer_qpn)
		__field(u32, length)
		__array(u8, peer, 16)
		__array(char, outcome, 24)
	),
	TP_fast_assign(
		__entry->qpn = arrival->header.to_qp;
		__entry->peer_qpn = arrival->header.from_qp;
		__entry->length = arrival->length;
		memcpy(__entry->peer, arrival->ip.source, 16);
		strscpy_pad(__entry->outcome, weft_counter_names[outcome].name, 24);
	),
	TP_printk("qp=%u peer=%pI6c peer_qp=%u length=%u outcome=%s",
		  __entry->qpn, __entry->peer, __entry->peer_qpn,
		  __entry->length, __entry->outcome)
);

/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH datagram
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
