#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The connection manager as its consumers see it, and the links' settings.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=selftests/lib/wires.sh
source "$selftests/lib/wires.sh"
require tc rping

# An address whose frames go to a MAC address that nobody has.
export ip_silent=192.0.2.99
removals=(link/busy link/stopped netdev/busy netdev/stopped netdev/queried)
spares=("${!removals[@]}")
spares=("${spares[@]/#/spare}")

spare_wires()
{
	local i

	veth "$1" "${spares[@]}"
	for i in "${!spares[@]}"; do
		subnet "$1" "${spares[i]}" "$i"
	done
}

# remove NUMBER: runs that case on a pair of links of its own.
remove()
{
	local spare=${spares[$1]}

	dev_b=$spare ip_b=198.18.$1.2 link_a=$links-$spare-a link_b=$links-$spare-b \
		"$programs/cm/removal" "${removals[$1]}"
}

port_mapper_runs()
{
	[ -n "$(ss -Hlun "sport = :3935")" ]
}

udp_received()
{
	awk '$1 == "Udp:" && $2 ~ /^[0-9]/ { print $2 }' /proc/net/snmp
}

remove_mapped_netdev()
{
	[ ! -e "/sys/class/net/$links" ] || ip link delete "$links"
}

# The kernel talks to iwpmd in the first namespace only, so both ends are there.
# The listener must keep its port, and the client's iwpmd must ask for it.
beside_port_mapper()
{
	local address=198.18.255.1 before

	in_a() { "$@"; }
	in_b() { "$@"; }
	ip -batch - <<-END
		link add $links type veth peer name $links-peer
		address add $address/32 dev $links
		link set $links-peer up
		link set $links up
	END
	rdma link add "$links-mapped" type "$driver" netdev "$links"
	if ! port_mapper_runs; then
		iwpmd --systemd &
		wait_for 20 port_mapper_runs
	fi
	before=$(udp_received)
	rping_pair $address 7471 3 100
	(($(udp_received) >= before + 2)) || fail "iwpmd was not asked"
	client_server 7472 rping -s -a :: -p 7472 -C 3 -- \
		rping -c -v -a $address -p 7472 -C 3 >"$tmp/pings"
	expect 3 grep -c "^ping data" "$tmp/pings"
}

pair_up "$driver" "$driver"
ip -n "$ns_a" neighbour add $ip_silent lladdr 02:00:00:00:00:99 dev "$dev_a"
run_programs -removal

both spare_wires
add_links a "${spares[@]}"
add_links b "${spares[@]}"
for i in "${!removals[@]}"; do
	check_ktap "removal: ${removals[i]}" remove "$i"
done

if command -v iwpmd >/dev/null; then
	defer remove_mapped_netdev
	check "beside iwpmd" beside_port_mapper
	remove_mapped_netdev
else
	skip "beside iwpmd" "iwpmd is not installed"
fi
wires_down
