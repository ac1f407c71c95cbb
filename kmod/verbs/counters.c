// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The counters that "rdma statistic" shows, and the details of a QP that "rdma
 * resource" shows. The RDMA core calls for both.
 */
#include <rdma/restrack.h>

#include "verbs/verbs.h"

#define FALLBACK(why) (WEFT_OFFLOADED + WEFT_FALLBACK_##why)

static const struct rdma_stat_desc descriptions[WEFT_COUNTERS] = {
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
};

static struct rdma_hw_stats *alloc_stats(struct ib_device *device, u32 port)
{
	return rdma_alloc_hw_stats_struct(descriptions, WEFT_COUNTERS, 0);
}

static int get_stats(struct ib_device *device, struct rdma_hw_stats *stats,
		     u32 port, int index)
{
	struct weft_link *link = to_weft_link(device);
	int cpu;

	memset(stats->value, 0, sizeof(struct weft_counters));
	for_each_possible_cpu(cpu) {
		struct weft_counters *counters = per_cpu_ptr(link->counters,
							     cpu);

		for (int i = 0; i < WEFT_COUNTERS; i++)
			stats->value[i] += READ_ONCE(counters->value[i]);
	}
	return WEFT_COUNTERS;
}

static int put_agreed(struct sk_buff *msg, const struct weft_conn *conn)
{
	const struct weft_mpa_agreed *agreed = &conn->rdmap.agreed;
	bool large = weft_rdmap_large_frames(&conn->rdmap);

	return rdma_nl_put_driver_string(msg, "transport", conn->transport) ||
	       rdma_nl_put_driver_u32(msg, "mpa_revision", agreed->revision) ||
	       rdma_nl_put_driver_string(msg, "crc",
					 agreed->crc ? "on" : "off") ||
	       rdma_nl_put_driver_string(msg, "frames",
					 large ? "large" : "mss") ||
	       rdma_nl_put_driver_u32(msg, "ird", agreed->ird) ||
	       rdma_nl_put_driver_u32(msg, "ord", agreed->ord);
}

static int describe_conn(struct sk_buff *msg, const struct weft_conn *conn)
{
	struct nlattr *table = nla_nest_start_noflag(msg,
						     RDMA_NLDEV_ATTR_DRIVER);

	if (!table)
		return -EMSGSIZE;
	if (put_agreed(msg, conn)) {
		nla_nest_cancel(msg, table);
		return -EMSGSIZE;
	}
	nla_nest_end(msg, table);
	return 0;
}

static int describe_qp(struct sk_buff *msg, struct ib_qp *ibqp)
{
	struct weft_conn *conn = weft_qp_get_conn(to_weft_qp(ibqp));
	int err = 0;

	if (!conn)
		return 0;
	if (weft_conn_is_open(conn))
		err = describe_conn(msg, conn);
	weft_conn_put(conn);
	return err;
}

const struct ib_device_ops weft_counter_ops = {
	.alloc_hw_port_stats = alloc_stats,
	.get_hw_stats = get_stats,
	.fill_res_qp_entry = describe_qp,
};
