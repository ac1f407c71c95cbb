#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Unmodified rdma-core and perftest programs: weft to weft, and each way with siw.
# guest: uml stock
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require ibv_devinfo rping ucmatose ib_write_bw ib_read_bw ib_send_bw ib_send_lat tc

device_info()
{
	local info

	info=$(in_a ibv_devinfo -d "$link_a")
	echo "$info"
	[[ $info == *transport:*iWARP* && $info == *PORT_ACTIVE* ]]
}

cmatose()
{
	local options=(-p 7471 -c 4 -C 10 -S 1000)

	client_server 7471 ucmatose -b "$ip_b" "${options[@]}" -- \
		ucmatose -s "$ip_b" "${options[@]}"
}

pings()
{
	check "$pair_name: rping" rping_pair "$ip_b" 7174 5 4001
	check "$pair_name: rping over IPv6" rping_pair "$ip6_b" 7175 2 100
}

# transfers [GUARD]
transfers()
{
	check "$pair_name: ib_write_bw" "$@" perftest_pair ib_write_bw 18515 65536 -R
	check "$pair_name: ib_read_bw" "$@" perftest_pair ib_read_bw 18516 65536 -R
	check "$pair_name: ib_send_bw" "$@" perftest_pair ib_send_bw 18517 65536 -R
}

pair_up "$driver" "$driver"
shield_siw
check "ibv_devinfo shows an active iWARP port" device_info
pings
check "$pair_name: ucmatose" cmatose
guard=()
[ "$driver" != weft ] || guard=(shielded)
transfers "${guard[@]}"
check "$pair_name: ib_send_lat" "${guard[@]}" perftest_pair ib_send_lat 18518 64 -R

if have_driver siw; then
	pair_up "$driver" siw
	shield_siw
	pings
	transfers
	pair_up siw "$driver"
	# siw fails a Send that it has delivered, if the peer closes before its own
	# send call has returned. perftest's server closes at the client's last Send.
	in_b tc qdisc add dev "$dev_b" root netem delay 100ms limit 100000
	pings
	transfers
else
	skip "with siw" "this kernel has no siw"
fi
