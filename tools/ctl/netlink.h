/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One request to the kernel over netlink, and its replies. */
#ifndef WEFTCTL_NETLINK_H
#define WEFTCTL_NETLINK_H

#include <libmnl/libmnl.h>

#include "ctl.h"

/* Enough for a header and a few names. */
struct request {
	struct nlmsghdr header;
	char payload[512];
};

/* Returns 0 or an error number. @each gets every reply, and may be NULL. */
int netlink_ask(int protocol, struct request *request, mnl_cb_t each,
		void *data);
/* Among those from @start to @end. Returns NULL if there is none. */
const struct nlattr *find_attribute(const void *start, const void *end,
				    uint16_t type);

/* @skip is the size of the header that precedes a message's attributes. */
static inline const struct nlattr *in_message(const struct nlmsghdr *message,
					      size_t skip, uint16_t type)
{
	return find_attribute(mnl_nlmsg_get_payload_offset(message, skip),
			      mnl_nlmsg_get_payload_tail(message), type);
}

static inline const struct nlattr *in_nest(const struct nlattr *nest,
					   uint16_t type)
{
	return nest ? find_attribute(mnl_attr_get_payload(nest),
				     (const char *)nest + nest->nla_len, type) :
		      NULL;
}

/* An absent attribute is zero, or the empty text. */

static inline uint8_t u8_of(const struct nlattr *attribute)
{
	return attribute ? mnl_attr_get_u8(attribute) : 0;
}

static inline uint32_t u32_of(const struct nlattr *attribute)
{
	return attribute ? mnl_attr_get_u32(attribute) : 0;
}

static inline const char *text_of(const struct nlattr *attribute)
{
	return attribute ? mnl_attr_get_str(attribute) : "";
}

#endif
