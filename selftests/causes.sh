#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The kernel's log names the real cause of a failure, and nothing after a normal exit.
# It needs a kernel with nftables.
# guest: qemu
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require ib_write_bw ibv_rc_pingpong nft rping

mark_log()
{
	mark="causes $$ $RANDOM$RANDOM"
	echo "<6>$mark" >/dev/kmsg
}

weft_logged()
{
	dmesg | sed -n "/$mark/,\$p" | grep -F -e "$link_a" -e "$link_b" -e weft:
}

has_logged()
{
	[[ $(weft_logged) == *"$1"* ]]
}

# firewall RULE: on what reaches b.
firewall()
{
	in_b nft -f - <<-END
		flush ruleset
		table inet test {
			chain input {
				type filter hook input priority 0
				$1
			}
		}
	END
}

taken_name()
{
	in_a ip link add spare type veth peer name spare-peer
	mark_log
	prints 1 "*File exists*" in_a rdma link add "$link_b" type weft netdev spare
	has_logged "an RDMA device is named $link_b already"
}

# dial_fails ADDRESS RULE CAUSE: weft logs 10 such lines in 5 s.
dial_fails()
{
	firewall "$2"
	mark_log
	in_a rping -c -a "$1" -p 7174 -C 1 || true
	wait_for 10 has_logged "failed while connecting: $3" || fail "$(weft_logged)"
}

normal_exits()
{
	firewall ""
	mark_log
	rping_pair "$ip_b" 7174 3 100
	perftest_pair ib_write_bw 18515 65536
	shield_perftest
	perftest_pair ib_write_bw 18516 65536 -R
	in_a tc qdisc delete dev "$dev_a" root
	client_server 18517 ibv_rc_pingpong -d "$link_b" -g 0 -p 18517 -e -n 10 -- \
		ibv_rc_pingpong -d "$link_a" -g 0 -p 18517 -e -n 10 "$ip_b"
	# A program that exits without disconnecting.
	in_b rping -s -a "$ip_b" -p 7175 &
	wait_listen b 7175
	in_a rping -c -a "$ip_b" -p 7175 -v | head -n 1 || true
	wait $! || true
	wait_for 20 pair_is_idle
	refused weft_logged
}

# mtu_named PORT PROGRAM OPTION...: both ends have MTU 9000, and the path drops
# what is longer than 1500.
mtu_named()
{
	local options=(-F -e -p "$1" -s 65536 -n 20 "${@:3}") server

	mark_log
	in_b "$2" -d "$link_b" --bind_source_ip "$ip_b" "${options[@]}" &
	server=$!
	wait_listen b "$1"
	refused in_a timeout 60 "$2" -d "$link_a" "${options[@]}" "$ip_b" >"$tmp/client" 2>&1
	grep "Completion with error" "$tmp/client"
	wait_for 20 has_logged "check that the path carries MTU 9000" || fail "$(weft_logged)"
	kill $server || true
}

# The Read response is what goes missing.
mtu_named_by_responder()
{
	mark_log
	in_b rping -s -a "$ip_b" -p 7176 -S 30000 -C 1 &
	wait_listen b 7176
	in_a timeout 60 rping -c -a "$ip_b" -p 7176 -S 30000 -C 1 -v >"$tmp/pings" || (($? != 124))
	refused grep "ping data" "$tmp/pings"
	wait_for 20 has_logged "check that the path carries MTU 9000" || fail "$(weft_logged)"
}

pair_up weft weft
check "a name that is taken" taken_name
check "a normal exit logs nothing" normal_exits
check "a closed port" dial_fails "$ip_b" "" "nothing listens on that port"
for code in port-unreachable admin-prohibited; do
	for address in "$ip_b" "$ip6_b"; do
		check "a firewall's $code, from $address" dial_fails "$address" \
			"tcp dport 7174 reject with icmpx $code" "rejected by a firewall"
	done
done

in_a ip link set "$dev_a" mtu 9000
in_b ip link set "$dev_b" mtu 9000
link_set "$link_a" peer_timeout_ms 3000
link_set "$link_b" peer_timeout_ms 3000
firewall "meta length > 1500 drop"
check "a path with a smaller MTU, through rdma_cm" mtu_named_by_responder
check "a path with a smaller MTU, without rdma_cm" mtu_named 18518 ib_send_bw
