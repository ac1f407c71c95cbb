/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Tracepoints for frames, Terminates and receive waits. Their names and fields
 * are stable.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM weft

#if !defined(WEFT_RDMAP_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define WEFT_RDMAP_TRACE_H

#include <linux/tracepoint.h>

#include "rdmap/rdmap.h"

/* clang-format off */

TRACE_EVENT(weft_terminate,
	TP_PROTO(const struct weft_rdmap *rdmap, enum weft_fault fault,
		 bool received),
	TP_ARGS(rdmap, fault, received),
	TP_STRUCT__entry(
		__field(u32, qpn)
		__field(bool, received)
		__field(u8, layer)
		__field(u8, type)
		__field(u8, code)
	),
	TP_fast_assign(
		__entry->qpn = rdmap->qp->ibqp.qp_num;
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
	TP_PROTO(const struct weft_rdmap *rdmap,
		 const struct weft_segment *segment),
	TP_ARGS(rdmap, segment),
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
		__entry->qpn = rdmap->qp->ibqp.qp_num;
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
		TP_PROTO(const struct weft_rdmap *rdmap,		\
			 const struct weft_segment *segment),		\
		TP_ARGS(rdmap, segment))

WEFT_SEGMENT_EVENT(weft_frame_sent);
WEFT_SEGMENT_EVENT(weft_frame_received);
WEFT_SEGMENT_EVENT(weft_receive_wait);

/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH rdmap
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
