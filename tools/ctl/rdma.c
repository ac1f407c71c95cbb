// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What weftctl asks of the RDMA core over netlink. */
#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <rdma/rdma_netlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "netlink.h"

/* From the kernel's enum rdma_cm_state, which no header exports. */
#define CM_STATE_LISTEN 8

struct devices {
	struct device *all;
	size_t count;
};

struct listener {
	unsigned int port;
	bool found;
};

static void begin(struct request *request, int command, uint16_t flags)
{
	*request = (struct request){};
	mnl_nlmsg_put_header(request);
	request->header.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
	request->header.nlmsg_flags = flags;
}

static int dump_device(int command, uint32_t index, mnl_cb_t each, void *data)
{
	struct request request;

	begin(&request, command, NLM_F_DUMP);
	mnl_attr_put_u32(&request.header, RDMA_NLDEV_ATTR_DEV_INDEX, index);
	return netlink_ask(NETLINK_RDMA, &request, each, data);
}

static int take_port(const struct nlmsghdr *reply, void *data)
{
	struct devices *devices = data;
	struct device *device;
	char type[MAX_VALUE];

	devices->all = grow(devices->all, devices->count, sizeof(*device));
	device = &devices->all[devices->count++];
	device->index = u32_of(in_message(reply, 0, RDMA_NLDEV_ATTR_DEV_INDEX));
	snprintf(device->name, sizeof(device->name), "%s",
		 text_of(in_message(reply, 0, RDMA_NLDEV_ATTR_DEV_NAME)));
	snprintf(device->netdev, sizeof(device->netdev), "%s",
		 text_of(in_message(reply, 0, RDMA_NLDEV_ATTR_NDEV_NAME)));
	device->active =
		u8_of(in_message(reply, 0, RDMA_NLDEV_ATTR_PORT_STATE)) ==
		IBV_PORT_ACTIVE;
	device->weft = is_weft_link(device->name);
	read_line(type, DEVICES "/%s/node_type", device->name);
	device->roce = device->weft && strtol(type, NULL, 10) == IBV_NODE_CA;
	return MNL_CB_OK;
}

/* A device whose ports cannot be listed has been removed meanwhile. */
static int take_device(const struct nlmsghdr *reply, void *devices)
{
	dump_device(RDMA_NLDEV_CMD_PORT_GET,
		    u32_of(in_message(reply, 0, RDMA_NLDEV_ATTR_DEV_INDEX)),
		    take_port, devices);
	return MNL_CB_OK;
}

/* One for each port, oldest first. There are none if the RDMA core is not loaded. */
struct device *list_devices(size_t *count)
{
	struct devices devices = {};
	struct request request;
	int error = 0;

	begin(&request, RDMA_NLDEV_CMD_GET, NLM_F_DUMP);
	if (!access(DEVICES, F_OK))
		error = netlink_ask(NETLINK_RDMA, &request, take_device,
				    &devices);
	errno = error;
	if (error)
		err(EXIT_FAILURE, "cannot list the RDMA devices");
	*count = devices.count;
	return devices.all;
}

/* Returns 0 or an error number. The names have been checked for their lengths. */
int add_link(const char *name, const char *type, const char *netdev)
{
	struct request request;

	begin(&request, RDMA_NLDEV_CMD_NEWLINK, 0);
	mnl_attr_put_strz(&request.header, RDMA_NLDEV_ATTR_DEV_NAME, name);
	mnl_attr_put_strz(&request.header, RDMA_NLDEV_ATTR_LINK_TYPE, type);
	mnl_attr_put_strz(&request.header, RDMA_NLDEV_ATTR_NDEV_NAME, netdev);
	return netlink_ask(NETLINK_RDMA, &request, NULL, NULL);
}

const char *add_link_error(int error)
{
	switch (error) {
	case EPERM:
		return "only root can add a link";
	case EPROTONOSUPPORT:
		return "this kernel has no RDMA core";
	case EINVAL:
		return "the module cannot be loaded: try \"weftctl doctor\"";
	case EOPNOTSUPP:
		return "that kind of netdev cannot have one: the kernel's log says why";
	case EEXIST:
		return "another namespace has an RDMA device of that name, or this netdev's link";
	default:
		return strerror(error);
	}
}

static int take_cm_ids(const struct nlmsghdr *reply, void *data)
{
	const struct nlattr *ids = in_message(reply, 0,
					      RDMA_NLDEV_ATTR_RES_CM_ID);
	struct listener *listener = data;
	const struct nlattr *id;

	if (!ids)
		return MNL_CB_OK;
	mnl_attr_for_each_nested(id, ids) {
		const struct nlattr *source =
			in_nest(id, RDMA_NLDEV_ATTR_RES_SRC_ADDR);
		/* Either family has its port in the same place. */
		const struct sockaddr_in *address;

		if (!source || u8_of(in_nest(id, RDMA_NLDEV_ATTR_RES_STATE)) !=
				       CM_STATE_LISTEN)
			continue;
		address = mnl_attr_get_payload(source);
		listener->found |= ntohs(address->sin_port) == listener->port;
	}
	return MNL_CB_OK;
}

bool weft_listens_on(unsigned int port)
{
	struct listener listener = { .port = port };
	size_t count;
	struct device *devices = list_devices(&count);

	for (size_t i = 0; i < count; i++)
		if (devices[i].weft)
			dump_device(RDMA_NLDEV_CMD_RES_CM_ID_GET,
				    devices[i].index, take_cm_ids, &listener);
	free(devices);
	return listener.found;
}
