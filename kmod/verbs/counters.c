// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The counters that "rdma statistic" shows, and the details of a QP that "rdma
 * resource" shows. The RDMA core calls for both.
 */
#include <rdma/restrack.h>

#include "verbs/verbs.h"

static struct rdma_hw_stats *alloc_stats(struct ib_device *device, u32 port)
{
	return rdma_alloc_hw_stats_struct(weft_counter_names,
					  to_weft_link(device)->type->counters,
					  0);
}

static int get_stats(struct ib_device *device, struct rdma_hw_stats *stats,
		     u32 port, int index)
{
	for (int i = 0; i < stats->num_counters; i++)
		stats->value[i] = weft_counter_sum(to_weft_link(device), i);
	return stats->num_counters;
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
