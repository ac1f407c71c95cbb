/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Tracepoints for WQEs and completions. Their names and fields are stable. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM weft

#if !defined(WEFT_QUEUE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define WEFT_QUEUE_TRACE_H

#include <linux/tracepoint.h>

#include "queue/sq.h"

/* clang-format off */

/* A kernel consumer's is an address. */
#define WEFT_TRACE_WR_ID(qp, wr_id) ((qp)->uobject ? (wr_id) : 0)

TRACE_EVENT(weft_request,
	TP_PROTO(const struct weft_sq *sq, const struct weft_send_wqe *wqe),
	TP_ARGS(sq, wqe),
	TP_STRUCT__entry(
		__field(u64, wr_id)
		__field(u32, qpn)
		__field(u32, length)
		__field(u8, opcode)
		__field(u8, flags)
	),
	TP_fast_assign(
		__entry->wr_id = WEFT_TRACE_WR_ID(sq->qp, wqe->entry.wr_id);
		__entry->qpn = sq->qp->qp_num;
		__entry->length = wqe->status ? 0 : wqe->length;
		__entry->opcode = wqe->entry.opcode;
		__entry->flags = wqe->entry.flags;
	),
	TP_printk("qp=%u wr_id=%#llx opcode=%u flags=%#x length=%u",
		  __entry->qpn, __entry->wr_id, __entry->opcode, __entry->flags,
		  __entry->length)
);

TRACE_EVENT(weft_completion,
	TP_PROTO(const struct ib_qp *qp, const struct weft_cq_entry *completion),
	TP_ARGS(qp, completion),
	TP_STRUCT__entry(
		__field(u64, wr_id)
		__field(u32, qpn)
		__field(u32, length)
		__field(u8, opcode)
		__field(u8, status)
	),
	TP_fast_assign(
		__entry->wr_id = WEFT_TRACE_WR_ID(qp, completion->wr_id);
		__entry->qpn = qp->qp_num;
		__entry->length = completion->status ? 0 : weft_cq_entry_length(completion);
		__entry->opcode = completion->opcode;
		__entry->status = completion->status;
	),
	TP_printk("qp=%u wr_id=%#llx opcode=%u status=%u length=%u",
		  __entry->qpn, __entry->wr_id, __entry->opcode, __entry->status,
		  __entry->length)
);

/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH queue
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
