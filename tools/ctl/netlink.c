// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sends a netlink request and reads its replies, for rdma.c and netdevs.c. */
#include <errno.h>

#include "netlink.h"

/* The kernel fills no more than this in one read of a dump. */
#define REPLY_SIZE 32768

static int exchange(struct mnl_socket *socket, const struct nlmsghdr *request,
		    mnl_cb_t each, void *data)
{
	_Alignas(struct nlmsghdr) char reply[REPLY_SIZE];
	int state = MNL_CB_OK;

	if (mnl_socket_bind(socket, 0, MNL_SOCKET_AUTOPID) ||
	    mnl_socket_sendto(socket, request, request->nlmsg_len) < 0)
		return errno;
	while (state == MNL_CB_OK) {
		ssize_t size = mnl_socket_recvfrom(socket, reply,
						   sizeof(reply));

		if (size < 0)
			return errno;
		state = mnl_cb_run(reply, size, 0, 0, each, data);
	}
	return state == MNL_CB_ERROR ? errno : 0;
}

int netlink_ask(int protocol, struct request *request, mnl_cb_t each,
		void *data)
{
	struct mnl_socket *socket = mnl_socket_open2(protocol, SOCK_CLOEXEC);
	int error;

	if (!socket)
		return errno;
	request->header.nlmsg_flags |= NLM_F_REQUEST | NLM_F_ACK;
	error = exchange(socket, &request->header, each, data);
	mnl_socket_close(socket);
	return error;
}

const struct nlattr *find_attribute(const void *start, const void *end,
				    uint16_t type)
{
	for (const struct nlattr *at = start;
	     mnl_attr_ok(at, (int)((const char *)end - (const char *)at));
	     at = mnl_attr_next(at))
		if (mnl_attr_get_type(at) == type)
			return at;
	return NULL;
}
