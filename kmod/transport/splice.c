// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Hands pages to TCP, for socket.c. A splice holds its whole page until the
 * bytes have been acknowledged or, if the peer is on this host, read. But TCP
 * charges the socket only for the bytes. To bound the difference, a socket may
 * hold one page for every BYTES_PER_PAGE that it sends, and copies otherwise.
 */
#include "transport/socket.h"

#define BYTES_PER_PAGE SZ_16K
/*
 * How far a socket may run ahead of that rate. A connection that sends little
 * then never copies.
 */
#define MAX_DEBT (16 * BYTES_PER_PAGE)

/*
 * Copies a short send into a page of this socket's. TCP's own copy would leave
 * the socket holding 32 KiB for the rest of its life.
 */
static int send_from_own_page(struct weft_splicer *splicer, struct socket *sock,
			      const void *data, u32 length, int flags)
{
	int sent;

	if (!splicer->own_page || PAGE_SIZE - splicer->own_used < length) {
		weft_splicer_free(splicer);
		splicer->own_page = alloc_page(sock->sk->sk_allocation |
					       __GFP_NOWARN);
		splicer->own_used = 0;
		if (!splicer->own_page)
			return -ENOMEM;
	}
	memcpy(page_address(splicer->own_page) + splicer->own_used, data,
	       length);
	sent = weft_splice_page(sock, splicer->own_page, splicer->own_used,
				length, flags);
	splicer->own_used += max(sent, 0);
	return sent;
}

static int send_copy(struct weft_splicer *splicer, struct socket *sock,
		     void *data, u32 length, int flags)
{
	if (length <= PAGE_SIZE)
		return send_from_own_page(splicer, sock, data, length, flags);
	return kernel_sendmsg(sock, &(struct msghdr){ .msg_flags = flags },
			      &(struct kvec){ data, length }, 1, length);
}

static bool may_splice(struct weft_splicer *splicer, const struct page *page,
		       u32 length)
{
	if (page == splicer->last_page)
		return true;
	if (length < BYTES_PER_PAGE && splicer->debt >= MAX_DEBT)
		return false;
	splicer->debt += BYTES_PER_PAGE;
	splicer->last_page = page;
	return true;
}

int weft_splicer_send(struct weft_splicer *splicer, struct socket *sock,
		      struct page *page, u32 offset, u32 length, int flags)
{
	int sent;

	if (may_splice(splicer, page, length))
		sent = weft_splice_page(sock, page, offset, length, flags);
	else
		sent = send_copy(splicer, sock, page_address(page) + offset,
				 length, flags);
	if (sent > 0)
		splicer->debt = max(splicer->debt - sent, 0);
	return sent;
}

void weft_splicer_free(struct weft_splicer *splicer)
{
	if (splicer->own_page)
		put_page(splicer->own_page);
}
