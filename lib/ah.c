// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The life of an address handle. */
#include <netinet/in.h>
#include <stdlib.h>

#include "ah.h"

static struct in6_addr to_address(const union ibv_gid *gid)
{
	struct in6_addr address;

	memcpy(&address, gid, sizeof(address));
	return address;
}

/* The source has to be in the GID table, and of the destination's family. */
static bool is_routable(struct ibv_context *context, struct ibv_ah_attr *attr)
{
	struct in6_addr from, to = to_address(&attr->grh.dgid);
	union ibv_gid sgid;

	if (!attr->is_global || attr->port_num != 1 ||
	    ibv_query_gid(context, 1, attr->grh.sgid_index, &sgid))
		return false;
	from = to_address(&sgid);
	return !IN6_IS_ADDR_UNSPECIFIED(&from) &&
	       !IN6_IS_ADDR_UNSPECIFIED(&to) &&
	       IN6_IS_ADDR_V4MAPPED(&from) == IN6_IS_ADDR_V4MAPPED(&to);
}

struct ibv_ah *weft_ah_create(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct weft_ah *ah;

	if (!weft_context_is_roce(pd->context))
		return weft_fail(EOPNOTSUPP);
	if (!is_routable(pd->context, attr))
		return weft_fail(EINVAL);
	ah = calloc(1, sizeof(*ah));
	if (!ah)
		return NULL;
	ah->dgid = attr->grh.dgid;
	ah->path.sgid_index = attr->grh.sgid_index;
	ah->path.traffic_class = attr->grh.traffic_class;
	ah->path.hop_limit = attr->grh.hop_limit;
	return &ah->ibv;
}

int weft_ah_destroy(struct ibv_ah *ah)
{
	free(ah);
	return 0;
}
