/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Shared by the files of the socket transport alone. */
#ifndef WEFT_TRANSPORT_SOCKET_H
#define WEFT_TRANSPORT_SOCKET_H

#include <net/tcp.h>

#include "compat/net.h"
#include "transport/transport.h"

struct socket *weft_socket_create(struct net *net, int family);
int weft_socket_bind(struct socket *sock, struct sockaddr_storage *address);
int weft_socket_set(struct socket *sock, int level, int name, int value);
void weft_socket_set_tos(struct socket *sock, u8 tos);
void weft_socket_configure(struct socket *sock,
			   const struct weft_stream_options *options);
struct weft_stream *weft_socket_adopt(struct socket *sock);

static inline int weft_address_length(const struct sockaddr_storage *address)
{
	return address->ss_family == AF_INET ? sizeof(struct sockaddr_in) :
					       sizeof(struct sockaddr_in6);
}

#endif
