// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Where a netdev stands among the others, from rtnetlink, for doctor. */
#include <linux/rtnetlink.h>
#include <stdio.h>
#include <string.h>

#include "netlink.h"

static int dump(uint16_t type, mnl_cb_t each, struct netdev *netdev)
{
	struct request request = {};

	mnl_nlmsg_put_header(&request);
	request.header.nlmsg_type = type;
	request.header.nlmsg_flags = NLM_F_DUMP;
	mnl_nlmsg_put_extra_header(&request.header, sizeof(struct rtgenmsg));
	return netlink_ask(NETLINK_ROUTE, &request, each, netdev);
}

static const struct nlattr *in_link(const struct nlmsghdr *reply, uint16_t type)
{
	return in_message(reply, sizeof(struct ifinfomsg), type);
}

static int take_netdev(const struct nlmsghdr *reply, void *data)
{
	const struct ifinfomsg *info = mnl_nlmsg_get_payload(reply);
	const struct nlattr *kinds = in_link(reply, IFLA_LINKINFO);
	struct netdev *netdev = data;

	if (info->ifi_index == (int)netdev->index) {
		if_indextoname(u32_of(in_link(reply, IFLA_MASTER)),
			       netdev->master);
		snprintf(netdev->master_kind, sizeof(netdev->master_kind), "%s",
			 text_of(in_nest(kinds, IFLA_INFO_SLAVE_KIND)));
	} else if (u32_of(in_link(reply, IFLA_LINK)) == netdev->index &&
		   !in_link(reply, IFLA_LINK_NETNSID)) {
		netdev->has_vlan |=
			!strcmp(text_of(in_nest(kinds, IFLA_INFO_KIND)),
				"vlan");
	}
	return MNL_CB_OK;
}

/* IPv6 gives every netdev a link-local address, which is no sign of intent. */
static int take_address(const struct nlmsghdr *reply, void *data)
{
	const struct ifaddrmsg *address = mnl_nlmsg_get_payload(reply);
	struct netdev *netdev = data;

	if (address->ifa_index == netdev->index &&
	    (address->ifa_family != AF_INET6 ||
	     address->ifa_scope != RT_SCOPE_LINK))
		netdev->has_address = true;
	return MNL_CB_OK;
}

/* Returns false if it cannot be told. */
bool describe_netdev(const char *name, struct netdev *netdev)
{
	*netdev = (struct netdev){ .index = if_nametoindex(name) };
	return netdev->index && !dump(RTM_GETLINK, take_netdev, netdev) &&
	       !dump(RTM_GETADDR, take_address, netdev);
}
