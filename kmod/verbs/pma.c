// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The performance management agent (PMA), which gives weft's counters
 * InfiniBand's names. The RDMA core calls it for each file in ports/1/counters.
 * Monitors read that folder, and some give up on all devices if one lacks it.
 */
#include <rdma/ib_pma.h>

#include "verbs/verbs.h"

/* InfiniBand counts data in units of this many bytes. */
#define DATA_UNIT 4

/* The narrow counters stop at their greatest value, as InfiniBand's do. */
static u8 saturate8(u64 count)
{
	return min_t(u64, count, U8_MAX);
}

static __be16 saturate16(u64 count)
{
	return cpu_to_be16(min_t(u64, count, U16_MAX));
}

static void get_errors(struct weft_link *link,
		       struct ib_pma_portcounters *reply)
{
	u64 bad_input = weft_counter_sum(link, WEFT_SENT_TERMINATES) +
			weft_counter_sum(link, WEFT_DROPPED_MALFORMED) +
			weft_counter_sum(link, WEFT_DROPPED_TOO_LONG);
	u64 lost_output = weft_counter_sum(link, WEFT_SETUP_FAILURES) +
			  weft_counter_sum(link, WEFT_CONNECTION_FAILURES) +
			  weft_counter_sum(link, WEFT_DROPPED_UNSENDABLE);

	reply->port_rcv_errors = saturate16(bad_input);
	reply->port_xmit_discards = saturate16(lost_output);
	reply->symbol_error_counter =
		saturate16(weft_counter_sum(link, WEFT_CRC_ERRORS));
	reply->port_rcv_constraint_errors =
		saturate8(weft_counter_sum(link, WEFT_DROPPED_QKEY));
	reply->link_error_recovery_counter =
		saturate8(weft_counter_sum(link, WEFT_RECONNECTS));
	reply->link_downed_counter = saturate8(READ_ONCE(link->times_down));
}

static void get_traffic(struct weft_link *link,
			struct ib_pma_portcounters_ext *reply)
{
	u64 sent = weft_counter_sum(link, WEFT_SENT_BYTES);
	u64 received = weft_counter_sum(link, WEFT_RECEIVED_BYTES);

	reply->port_xmit_data = cpu_to_be64(sent / DATA_UNIT);
	reply->port_rcv_data = cpu_to_be64(received / DATA_UNIT);
	reply->port_xmit_packets =
		cpu_to_be64(weft_counter_sum(link, WEFT_SENT_MESSAGES));
	reply->port_rcv_packets =
		cpu_to_be64(weft_counter_sum(link, WEFT_RECEIVED_MESSAGES));
}

static int process_mad(struct ib_device *device, int flags, u32 port,
		       const struct ib_wc *wc, const struct ib_grh *grh,
		       const struct ib_mad *request, struct ib_mad *reply,
		       size_t *reply_size, u16 *pkey_index)
{
	void *data = ((struct ib_pma_mad *)reply)->data;
	struct ib_class_port_info *info = data;

	/* A MAD with a completion is a peer's, and is left to the core's agents. */
	if (wc || request->mad_hdr.mgmt_class != IB_MGMT_CLASS_PERF_MGMT)
		return IB_MAD_RESULT_SUCCESS;
	switch (request->mad_hdr.attr_id) {
	case IB_PMA_CLASS_PORT_INFO:
		info->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH_NOIETF;
		break;
	case IB_PMA_PORT_COUNTERS:
		get_errors(to_weft_link(device), data);
		break;
	case IB_PMA_PORT_COUNTERS_EXT:
		get_traffic(to_weft_link(device), data);
		break;
	default:
		return IB_MAD_RESULT_SUCCESS;
	}
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

const struct ib_device_ops weft_pma_ops = {
	.process_mad = process_mad,
};
