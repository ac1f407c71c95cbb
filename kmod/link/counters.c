// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The counters' names, which are stable, and their sums over all CPUs. verbs/
 * and the tracepoints use them.
 */
#include "link/link.h"

#define FALLBACK(why) (WEFT_OFFLOADED + WEFT_FALLBACK_##why)

const struct rdma_stat_desc weft_counter_names[WEFT_COUNTERS] = {
	[WEFT_SENT_MESSAGES].name = "sent_messages",
	[WEFT_SENT_BYTES].name = "sent_bytes",
	[WEFT_RECEIVED_MESSAGES].name = "received_messages",
	[WEFT_RECEIVED_BYTES].name = "received_bytes",
	[WEFT_CONNECTS].name = "connects",
	[WEFT_ACCEPTS].name = "accepts",
	[WEFT_SETUP_FAILURES].name = "setup_failures",
	[WEFT_CONNECTION_FAILURES].name = "connection_failures",
	[WEFT_CRC_ERRORS].name = "crc_errors",
	[WEFT_SENT_TERMINATES].name = "sent_terminates",
	[WEFT_RECEIVED_TERMINATES].name = "received_terminates",
	[WEFT_RECEIVE_WAITS].name = "receive_waits",
	[WEFT_RECONNECTS].name = "reconnects",
	[WEFT_OFFLOADED].name = "offloaded",
	[FALLBACK(OFF)].name = "fallback_off",
	[FALLBACK(IPV6)].name = "fallback_ipv6",
	[FALLBACK(NAMESPACE)].name = "fallback_namespace",
	[FALLBACK(IPSEC)].name = "fallback_ipsec",
	[FALLBACK(LOCAL)].name = "fallback_local",
	[FALLBACK(ROUTE)].name = "fallback_route",
	[FALLBACK(ADAPTER)].name = "fallback_adapter",
	[FALLBACK(RESOURCES)].name = "fallback_resources",
	[FALLBACK(ARP)].name = "fallback_arp",
	[FALLBACK(MISSED)].name = "fallback_missed",
	[WEFT_SENT_DATAGRAMS].name = "sent_datagrams",
	[WEFT_RECEIVED_DATAGRAMS].name = "received_datagrams",
	[WEFT_DROPPED_UNSENDABLE].name = "dropped_unsendable",
	[WEFT_DROPPED_MALFORMED].name = "dropped_malformed",
	[WEFT_DROPPED_NO_QP].name = "dropped_no_qp",
	[WEFT_DROPPED_QKEY].name = "dropped_qkey",
	[WEFT_DROPPED_NO_RECEIVE].name = "dropped_no_receive",
	[WEFT_DROPPED_TOO_LONG].name = "dropped_too_long",
	[WEFT_DROPPED_MADS].name = "dropped_mads",
	[WEFT_UNBOUND_GIDS].name = "unbound_gids",
};

u64 weft_counter_sum(struct weft_link *link, enum weft_counter counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu) {
		const u64 *values = per_cpu_ptr(link->counters, cpu)->value;

		sum += READ_ONCE(values[counter]);
	}
	return sum;
}
