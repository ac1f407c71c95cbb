// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What a failed socket knows about the path to its peer, beyond its error
 * number. socket.c calls it, so that the log can name the cause.
 */
#include <linux/errqueue.h>
#include <linux/icmp.h>
#include <linux/icmpv6.h>

#include "transport/socket.h"

/*
 * A host answers a SYN for a closed port with a reset, so "port unreachable" comes
 * from a firewall too.
 */
static bool is_filters(const struct sock_extended_err *icmp)
{
	u8 code = icmp->ee_code;

	if (icmp->ee_origin == SO_EE_ORIGIN_ICMP)
		return icmp->ee_type == ICMP_DEST_UNREACH &&
		       (code == ICMP_PORT_UNREACH || code == ICMP_NET_ANO ||
			code == ICMP_HOST_ANO || code == ICMP_PKT_FILTERED);
	return icmp->ee_origin == SO_EE_ORIGIN_ICMP6 &&
	       icmp->ee_type == ICMPV6_DEST_UNREACH &&
	       (code == ICMPV6_PORT_UNREACH || code == ICMPV6_ADM_PROHIBITED ||
		code == ICMPV6_POLICY_FAIL || code == ICMPV6_REJECT_ROUTE);
}

/*
 * Did a firewall reject the dial? TCP queues the ICMP messages that answer its
 * SYNs. The caller has locked the socket.
 */
bool weft_path_is_filtered(struct sock *sk)
{
	bool filtered = false;
	struct sk_buff *skb;

	while ((skb = sock_dequeue_err_skb(sk))) {
		filtered = is_filters(&SKB_EXT_ERR(skb)->ee);
		consume_skb(skb);
	}
	return filtered;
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
