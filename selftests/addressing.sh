#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Which link serves which address, on each kind of netdev and in each namespace
# mode, and what follows when a netdev changes.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=selftests/lib/wires.sh
source "$selftests/lib/wires.sh"
require modprobe rping wg

main_a=$links-$dev_a-a main_b=$links-$dev_b-b

# The mode changes only while there is no namespace but the first, and those
# just deleted take a while to go.
set_mode()
{
	wait_for 45 rdma system set netns "$1" 2>/dev/null
}

# own_link a|b NAMESPACE NETDEV: older kernels start it in the first namespace.
own_link()
{
	local link=$links-$3-$1

	add_links "$1" "$3"
	[ ! -e "/sys/class/infiniband/$link" ] || rdma dev set "$link" netns "$2"
	[ ! -e "/sys/class/infiniband/$link" ]
	expect "$link" "in_$1" ls /sys/class/infiniband
}

exclusive_links()
{
	# Each needs a sysfs of its own now.
	in_a() { ip netns exec "$ns_a" "$@"; }
	in_b() { ip netns exec "$ns_b" "$@"; }
	own_link a "$ns_a" "$dev_a"
	own_link b "$ns_b" "$dev_b"
	expect on in_b cat "/sys/class/infiniband/$main_b/weft/crc"
	rping_pair "$ip_b" 7471 3 5000
}

exclusive_mode()
{
	local title="exclusive mode: each namespace sees and uses its own link"

	if ! set_mode exclusive; then
		skip "$title" "other network namespaces exist"
		return
	fi
	defer set_mode shared
	net_up
	check "$title" exclusive_links
	pair_down
	check "exclusive mode: nothing holds the namespaces" set_mode shared
	deferred=("${deferred[@]:1}")
}

wires()
{
	local main=$dev_a

	(($1 == 1)) || main=$dev_b
	veth "$1" second half twin trunk port slave1 slave2
	cat <<-END
		address add fe80::$1/64 dev $main nodad
		link add tagged link $main type vlan id 10
		link add younger link second type vlan id 30
		link set twin address 02:00:00:00:00:77
		link set trunk up
		link add vlan link trunk type vlan id 20
		link add bridge type bridge
		link set port master bridge up
		link add bond type bond mode balance-rr
		link set slave1 master bond
		link set slave2 master bond
		tuntap add tun mode tun
		link add wg type wireguard
	END
	subnet "$1" second 1
	subnet "$1" half 2
	subnet "$1" twin 3
	subnet "$1" tagged 4
	subnet "$1" vlan 5
	subnet "$1" bridge 6
	subnet "$1" bond 7
	subnet "$1" tun 8
	subnet "$1" wg 9
	subnet "$1" younger 10
}

# loopback_routes LINK: rdma_cm takes the host's first active link for these.
loopback_routes()
{
	cat <<-END
		ipv4          b 127.0.0.1 $1  b 127.0.0.1 $1
		ipv6          b ::1       $1  b ::1       $1
		ipv4-wildcard b 0.0.0.0   $1  b 127.0.0.1 $1
		dual-stack    b ::        $1  b 127.0.0.1 $1
	END
}

loopback()
{
	if ((others)); then
		skip "$1" "rdma_cm would choose a link that is not ours"
	else
		reach "$1" < <(loopback_routes "$main_b")
	fi
}

# across NETDEV SUBNET: routes to a bound listener and to a wildcard one.
across()
{
	local link=$links-$1-b client="a 198.18.$2.2 $links-$1-a"

	echo "$1/bound b 198.18.$2.2 $link $client"
	echo "$1/wildcard b 0.0.0.0 $link $client"
}

# join_wireguard a|b KEY PEER_KEY PEER_ADDRESS
join_wireguard()
{
	"in_$1" wg set wg listen-port 51820 private-key <(echo "$2") \
		peer "$(wg pubkey <<<"$3")" endpoint "$4:51820" allowed-ips 198.18.9.0/24
}

# Cores that match a link by its netdev record that in the GID table.
core_matches_by_netdev()
{
	read -r _ 2>/dev/null <"/sys/class/infiniband/$main_a/ports/1/gid_attrs/ndevs/0"
}

logged()
{
	[[ $(dmesg) == *"$log_mark"*"$1"* ]] || fail "not in the kernel log: $1"
}

refused_for_no_mac()
{
	refused add_links b "$1"
	[ ! -e "/sys/class/infiniband/$links-$1-b" ]
	logged "weft: $1 has no MAC address"
}

without_mac()
{
	local key_a key_b tunnel

	key_a=$(wg genkey) key_b=$(wg genkey)
	join_wireguard a "$key_a" "$key_b" "$ip_b"
	join_wireguard b "$key_b" "$key_a" "$ip_a"
	"$programs/addressing/tunnel" tun &
	tunnel=$!
	defer kill $tunnel
	add_links a tun wg
	add_links b tun wg lo
	reach "netdevs without a MAC address" <<-END
		$(across tun 8)
		$(across wg 9)
		lo b 127.0.0.1 $links-lo-b  b 127.0.0.1 *
	END
	kill $tunnel
	deferred=("${deferred[@]:1}")
}

link_is_gone()
{
	[ ! -e "/sys/class/infiniband/$1" ]
}

netdev_moves()
{
	ip -n "$ns_b" link set second netns "$ns_a" name moved
	wait_for 20 link_is_gone "$links-second-b"
	add_links a moved
}

others=0
! compgen -G "/sys/class/infiniband/*" >/dev/null || others=1
# Left to itself, it would add a bond0 to the host.
modprobe bonding max_bonds=0
# Without udev, /dev/net/tun appears only once it is loaded.
modprobe tun

if [[ $(rdma system show) != *"netns shared"* ]]; then
	skip_all "the host is not in shared namespace mode"
fi
exclusive_mode

net_up
both wires
add_links b "$dev_b"
wait_for 20 link_is_active "$main_b"
loopback "loopback with one link"
add_links b second
loopback "loopback with two links"

add_links a "$dev_a" second half twin vlan bridge bond younger
add_links b twin vlan bridge bond younger
reach "addresses" <<-END
	link-local/bound     b fe80::2%$dev_b $main_b  a fe80::2%$dev_a $main_a
	link-local/wildcard  b ::          $main_b  a fe80::2%$dev_a $main_a
	dual-stack/ipv4      b ::          $main_b  a $ip_b       $main_a
	dual-stack/ipv6      b ::          $main_b  a $ip6_b      $main_a
	ipv4-only            b 0.0.0.0     refused  a $ip6_b      $main_a
	own-address/ipv4     b $ip_b       $main_b  b $ip_b       $main_b
	own-address/ipv6     b ::          $main_b  b $ip6_b      $main_b
	other-address        b $ip_b       refused  a 198.18.1.2  $links-second-a
	netdev-without-link  b 0.0.0.0     refused  a 198.18.2.2  $links-half-a
	other-namespace      b 0.0.0.0     refused  a $ip_a       $main_a
	same-mac/bound       b 198.18.3.2  *-twin-? a 198.18.3.2  $links-twin-a
	same-mac/wildcard    b 0.0.0.0     *-twin-? a 198.18.3.2  $links-twin-a
	vlan-parent/bound    b 198.18.4.2  $main_b  a 198.18.4.2  $main_a
	vlan-parent/wildcard b 0.0.0.0     $main_b  a 198.18.4.2  $main_a
	vlan-both/bound      b 198.18.10.2 *-second-b a 198.18.10.2 *-second-a
	vlan-both/wildcard   b 0.0.0.0     *-second-b a 198.18.10.2 *-second-a
	$(across second 1)
	$(across vlan 5)
	$(across bridge 6)
	$(across bond 7)
END
check "the log says why a client was refused" logged "no link serves 198.18.2.2"

if core_matches_by_netdev; then
	without_mac
else
	for netdev in tun wg lo; do
		check "this core cannot match $netdev, and the log says so" \
			refused_for_no_mac $netdev
	done
fi

link_a=$main_a link_b=$main_b run_programs -reach -tunnel
check "a netdev leaves its link behind when it moves" netdev_moves
wires_down
