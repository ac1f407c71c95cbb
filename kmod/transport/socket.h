/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Shared by the files of the socket transport alone. */
#ifndef WEFT_TRANSPORT_SOCKET_H
#define WEFT_TRANSPORT_SOCKET_H

#include <net/tcp.h>

#include "compat/net.h"
#include "transport/transport.h"

/*
 * What sk_user_data holds in a socket of ours that has no owner to point to.
 * BPF adds a socket to a sockmap only if the field is NULL, and then takes it
 * and the callbacks for itself. An accepted socket inherits its listener's.
 */
#define WEFT_SOCKET_IN_USE ZERO_SIZE_PTR

/* options.c */
struct socket *weft_socket_create(struct net *net, int family);
int weft_socket_bind(struct socket *sock, struct sockaddr_storage *address);
int weft_socket_set(struct socket *sock, int level, int name, int value);
void weft_socket_set_tos(struct socket *sock, u8 tos);
void weft_socket_configure(struct socket *sock,
			   const struct weft_stream_options *options,
			   bool dialled);

/* socket.c */
struct weft_stream *weft_socket_adopt(struct socket *sock);

/* cgroups.c */
void weft_cgroups_assign(struct sock *sk, const struct sock *cgroups);

/* egress.c */
void weft_egress_choose(struct sock *sk);

/* orphan.c */
bool weft_socket_undelivered(struct sock *sk);
void weft_orphan_close(struct socket *sock, unsigned int timeout_ms,
		       bool peer_first);

/* path.c */
bool weft_path_is_filtered(struct sock *sk, int error);
u32 weft_path_suspect_mtu(struct sock *sk);

/* splice.c */
struct weft_splicer {
	const struct page *last_page;
	int debt; /* bytes to send before another page may be held */
	struct page *own_page;
	u32 own_used;
};

int weft_splicer_send(struct weft_splicer *splicer, struct socket *sock,
		      struct page *page, u32 offset, u32 length, int flags);
void weft_splicer_free(struct weft_splicer *splicer);

static inline int weft_address_length(const struct sockaddr_storage *address)
{
	return address->ss_family == AF_INET ? sizeof(struct sockaddr_in) :
					       sizeof(struct sockaddr_in6);
}

#endif
