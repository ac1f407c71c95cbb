// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What carries each type of QP once ibv_modify_qp() has started it: a rendezvous
 * for RC and UC, and datagrams for UD and GSI. modify.c and qp.c call it.
 */
#include <net/ipv6.h>

#include "datagram/datagram.h"
#include "rendezvous/rendezvous.h"
#include "verbs/verbs.h"

/* UC has no timeout attribute. It drops work for a silent peer after 4.3 s. */
#define UC_TIMEOUT 18

static bool is_ipv4(const union ib_gid *gid)
{
	return ipv6_addr_v4mapped((const struct in6_addr *)gid);
}

static bool is_unicast(const union ib_gid *gid)
{
	const struct in6_addr *v6 = (const void *)gid;
	__be32 v4 = v6->s6_addr32[3];

	if (is_ipv4(gid))
		return !ipv4_is_zeronet(v4) && !ipv4_is_multicast(v4) &&
		       !ipv4_is_lbcast(v4);
	return !ipv6_addr_any(v6) && !ipv6_addr_is_multicast(v6);
}

static int start_rendezvous(struct weft_qp *qp, const struct ib_qp_attr *attr)
{
	const struct ib_global_route *route = &attr->ah_attr.grh;
	struct weft_local_address local;
	int err;

	if (!(attr->ah_attr.ah_flags & IB_AH_GRH))
		return weft_modify_refuse(qp, -EINVAL,
					  "the peer needs a GID (is_global), as on RoCE");
	if (!is_unicast(&route->dgid))
		return weft_modify_refuse(qp, -EINVAL,
					  "dgid is not a host's IP address");
	err = qp->link->type->prepare_rendezvous(qp, route, &local);
	if (err)
		return err;
	if (ipv6_addr_v4mapped(&local.gid) != is_ipv4(&route->dgid))
		err = weft_modify_refuse(qp, -EINVAL,
					 "one GID is IPv4 and one is IPv6");
	else
		err = weft_rendezvous_start(qp, &local, attr);
	put_net(local.net);
	if (err)
		return err;

	WRITE_ONCE(qp->send_in_rtr, qp->link->type->sends_in_rtr);
	/* A QP may send in RTR, but is given its rnr_retry only at RTS. */
	qp->attr.rnr_retry = WEFT_RNR_RETRY_FOR_EVER;
	if (weft_qp_is_uc(qp))
		qp->attr.timeout = UC_TIMEOUT;
	return 0;
}

static const struct weft_transport_service connected = {
	.start = start_rendezvous,
	.enter_rts = weft_rendezvous_enter_rts,
	.stop = weft_rendezvous_stop,
	.free = weft_rendezvous_free,
};

static const struct weft_transport_service datagram = {
	.create = weft_datagram_create,
	.start = weft_datagram_start,
	.stop = weft_datagram_stop,
	.free = weft_datagram_free,
};

const struct weft_transport_service *weft_service_of(enum ib_qp_type type)
{
	return type == IB_QPT_UD || type == IB_QPT_GSI ? &datagram : &connected;
}
