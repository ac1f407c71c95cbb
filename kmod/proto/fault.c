// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The text of each Terminate code, and which kind of verbs error it stands for.
 * conn/report.c calls it.
 */
#include "proto/fault.h"

static const struct {
	enum weft_fault fault;
	const char *text;
} texts[] = {
	{ WEFT_FAULT_LOCAL, "local error" },
	{ WEFT_FAULT_SOURCE_STAG, "Read or atomic with an invalid STag" },
	{ WEFT_FAULT_SOURCE_BOUNDS, "Read or atomic out of bounds" },
	{ WEFT_FAULT_RIGHTS, "missing access rights" },
	{ WEFT_FAULT_SOURCE_FOREIGN, "Read or atomic with another PD's STag" },
	{ WEFT_FAULT_SOURCE_WRAP, "Read or atomic whose address wraps" },
	{ WEFT_FAULT_INVALIDATE, "STag cannot be invalidated" },
	{ WEFT_FAULT_RDMAP_VERSION, "wrong RDMAP version" },
	{ WEFT_FAULT_OPCODE, "unexpected opcode" },
	{ WEFT_FAULT_STREAM, "operation cannot be carried out" },
	{ WEFT_FAULT_MALFORMED, "malformed message" },
	{ WEFT_FAULT_SINK_STAG, "tagged data with an invalid STag" },
	{ WEFT_FAULT_SINK_BOUNDS, "tagged data out of bounds" },
	{ WEFT_FAULT_SINK_FOREIGN, "tagged data with another PD's STag" },
	{ WEFT_FAULT_SINK_WRAP, "tagged data whose address wraps" },
	{ WEFT_FAULT_TAGGED_VERSION, "wrong DDP version" },
	{ WEFT_FAULT_QUEUE, "wrong queue number" },
	{ WEFT_FAULT_NO_BUFFER, "no receive posted, or too many Reads" },
	{ WEFT_FAULT_MSN, "message out of sequence" },
	{ WEFT_FAULT_OFFSET, "wrong message offset" },
	{ WEFT_FAULT_TOO_LONG, "message longer than its buffer" },
	{ WEFT_FAULT_UNTAGGED_VERSION, "wrong DDP version" },
	{ WEFT_FAULT_CRC, "bad CRC" },
	{ WEFT_FAULT_FRAMING, "bad marker or frame length" },
	{ WEFT_FAULT_IRD, "more incoming Reads than can be served" },
	{ WEFT_FAULT_NO_RTR, "no common ready-to-receive type" },
};

const char *weft_fault_text(enum weft_fault fault)
{
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (texts[i].fault == fault)
			return texts[i].text;
	return "unknown error";
}

enum weft_blame weft_fault_blame(enum weft_fault fault)
{
	if (fault == WEFT_FAULT_NO_BUFFER)
		return WEFT_BLAME_NO_RECEIVE;
	if (weft_fault_layer(fault) > 1)
		return WEFT_BLAME_OTHER;

	/* RDMAP and DDP number their error types alike. */
	switch (weft_fault_type(fault)) {
	case 1:
		return WEFT_BLAME_ACCESS;
	case 2:
		return WEFT_BLAME_REQUEST;
	default:
		return WEFT_BLAME_OTHER;
	}
}
