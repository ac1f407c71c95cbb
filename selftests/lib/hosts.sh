# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034,SC2154
# Tests between two machines. Run one on both, with WEFT_ROLE=server on one and
# client on the other, and WEFT_NETDEV naming the spare port that joins them.

[[ ${WEFT_ROLE:-} =~ ^(server|client)$ && -n ${WEFT_NETDEV:-} ]] ||
	skip_all "needs WEFT_NETDEV, and WEFT_ROLE=server or client"

link=hosts_$$

# host_up SUBNET: each test has its own, so that none meets the last one's peer.
host_up()
{
	local -A numbers=([client]=1 [server]=2)

	subnet=198.18.$1 number=${numbers[$WEFT_ROLE]}
	own_ip=$subnet.$number peer_ip=$subnet.$((3 - number))
	ip link set "$WEFT_NETDEV" up
	ip address add "$own_ip/24" dev "$WEFT_NETDEV"
	defer ip address flush dev "$WEFT_NETDEV" to "$own_ip/24"
	rdma link add $link type "$driver" netdev "$WEFT_NETDEV"
	defer rdma link delete $link
	wait_for 20 link_is_active $link
	idle=$(rdma resource show $link)
}

tcp_listening()
{
	[ -n "$(ss -Hltn "sport = :$1")" ]
}

# announce PORT...: a second address tells the peer that all of them listen.
announce()
{
	local port

	for port; do
		wait_for 60 tcp_listening "$port"
	done
	ip address add "$subnet.$((10 + number))/24" dev "$WEFT_NETDEV"
}

# Long enough for the other machine to boot.
await_peer()
{
	wait_for 280 ping -q -c 1 -W 1 -I "$WEFT_NETDEV" "$subnet.$((13 - number))"
}

host_is_idle()
{
	wait_for 20 expect "$idle" rdma resource show $link
}
