// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What a failed socket knows about the path to its peer, beyond its error
 * number. socket.c calls it, so that the log can name the cause.
 */
#include <linux/errqueue.h>
#include <linux/icmp.h>

#include "transport/socket.h"

/* TCP queues the ICMP messages that answer its SYNs, but those of IPv4 alone. */
static bool ipv4_prohibited(struct sock *sk)
{
	bool prohibited = false;
	struct sk_buff *skb;

	while ((skb = sock_dequeue_err_skb(sk))) {
		const struct sock_extended_err *icmp = &SKB_EXT_ERR(skb)->ee;

		prohibited = icmp->ee_origin == SO_EE_ORIGIN_ICMP &&
			     icmp->ee_type == ICMP_DEST_UNREACH &&
			     (icmp->ee_code == ICMP_NET_ANO ||
			      icmp->ee_code == ICMP_HOST_ANO ||
			      icmp->ee_code == ICMP_PKT_FILTERED);
		consume_skb(skb);
	}
	return prohibited;
}

/* Did a firewall end the dial with @error? The caller has locked the socket. */
bool weft_path_is_filtered(struct sock *sk, int error)
{
	/*
	 * A host answers a SYN for a closed port with a reset. A refusal without
	 * any segment was an ICMP "port unreachable", which firewalls send.
	 */
	if (error == -ECONNREFUSED)
		return !tcp_sk(sk)->segs_in;
	/* Only ICMPv6's prohibitions give a connecting socket EACCES. */
	return error == -EACCES || ipv4_prohibited(sk);
}

/*
 * Returns the MTU that TCP assumes, if it has timed out on more data than every
 * path carries in one packet, and otherwise zero. A switch drops a frame that is
 * too long without a word, so TCP cannot tell that from a dead peer.
 */
u32 weft_path_suspect_mtu(struct sock *sk)
{
	const struct inet_connection_sock *icsk = inet_csk(sk);
	const struct tcp_sock *tp = tcp_sk(sk);
	u32 mtu = 0;

	lock_sock(sk);
	if (icsk->icsk_retransmits && tp->snd_nxt - tp->snd_una > IPV6_MIN_MTU)
		mtu = icsk->icsk_pmtu_cookie;
	release_sock(sk);
	return mtu;
}
