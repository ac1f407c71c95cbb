#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# rping between two machines. Run it on both, with WEFT_ROLE=server on one and
# client on the other, and WEFT_NETDEV naming the spare port that joins them.
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require rping
[[ ${WEFT_ROLE:-} =~ ^(server|client)$ && -n ${WEFT_NETDEV:-} ]] ||
	skip_all "needs WEFT_NETDEV, and WEFT_ROLE=server or client"

link=hosts_$$
# The server takes this second address to tell the client that it listens.
ready=192.0.2.3
options=(-a "$ip_b" -p 7174 -C 20 -S 30001 -V -v)

tcp_listening()
{
	[ -n "$(ss -Hltn "sport = :7174")" ]
}

server()
{
	ip address add "$ip_b/24" dev "$WEFT_NETDEV"
	rping -s "${options[@]}" >"$tmp/pings" &
	wait_for 60 tcp_listening
	ip address add "$ready/24" dev "$WEFT_NETDEV"
	wait $!
	expect 20 grep -c "ping data" "$tmp/pings"
}

client()
{
	ip address add "$ip_a/24" dev "$WEFT_NETDEV"
	wait_for 280 ping -q -c 1 -W 1 -I "$WEFT_NETDEV" $ready
	rping -c "${options[@]}" >"$tmp/pings"
	expect 20 grep -c "ping data" "$tmp/pings"
}

ip link set "$WEFT_NETDEV" up
defer ip address flush dev "$WEFT_NETDEV" to "$ip_a/24"
rdma link add $link type "$driver" netdev "$WEFT_NETDEV"
defer rdma link delete $link
wait_for 20 link_is_active $link
idle=$(rdma resource show $link)
# Long enough for the other machine to boot.
timeout=300 check "rping as $WEFT_ROLE" "$WEFT_ROLE"
check "nothing is left behind" wait_for 20 expect "$idle" rdma resource show $link
