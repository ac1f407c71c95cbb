#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Which NIC a connection leaves by, and links in a VRF.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=selftests/lib/wires.sh
source "$selftests/lib/wires.sh"
require ibv_rc_pingpong rping

size=60000 rounds=10

# a has "first" and "second" on one subnet, and b has a bridge of their other ends.
# "walled" is in a VRF at the end that each case chooses.
wires()
{
	veth "$1" first second walled
	echo "link add blue up type vrf table 10"
	if (($1 == 1)); then
		cat <<-END
			link set first up
			link set second up
			address add 198.18.1.1/24 dev first
			address add 198.18.1.3/24 dev second
			address add 2001:db8:1::1/64 dev first nodad
			address add 2001:db8:1::3/64 dev second nodad
			link add dummy up type dummy
			address add 198.18.1.5/24 dev dummy noprefixroute
			address add 198.18.7.1/32 dev second
		END
	else
		cat <<-END
			link add switch up type bridge
			link set first master switch up
			link set second master switch up
			address add 198.18.1.2/24 dev switch
			address add 2001:db8:1::2/64 dev switch nodad
			route add 198.18.7.0/24 via 198.18.1.1
		END
	fi
}

sent_by()
{
	in_a cat /proc/net/dev | awk -v dev="$1:" '$1 == dev { print $10 }'
}

# pings SERVER SERVER_ADDRESS CLIENT CLIENT_ADDRESS [LISTEN_ADDRESS]
pings()
{
	local options=(-p $((7000 + cases)) -C "$rounds" -S "$size" -V)

	"in_$1" rping -s -a "${5:-$2}" "${options[@]}" &
	wait_listen "$1" "${options[1]}"
	"in_$3" rping -c -v -I "$4" -a "$2" "${options[@]}" >"$tmp/pings"
	wait $!
	expect $rounds grep -c "^ping data" "$tmp/pings"
}

# leaves_by NETDEV OTHER PINGS_ARGUMENT...
leaves_by()
{
	local used other

	used=$(sent_by "$1") other=$(sent_by "$2")
	pings "${@:3}"
	used=$(($(sent_by "$1") - used)) other=$(($(sent_by "$2") - other))
	((used >= rounds * size && other < size / 10)) ||
		fail "$1 sent $used bytes, and $2 $other"
}

replies_by_first()
{
	local mac

	read -r _ _ mac _ < <(ip -n "$ns_a" -br link show first)
	ip -n "$ns_b" neighbour replace 198.18.1.3 lladdr "$mac" dev switch
	leaves_by second first b 198.18.1.2 a 198.18.1.3
	ip -n "$ns_b" neighbour delete 198.18.1.3 dev switch
}

# with COMMAND UNDO CASE...: the two are for ip, in a.
with()
{
	ip -n "$ns_a" -batch - <<<"$1"
	"${@:3}"
	ip -n "$ns_a" -batch - <<<"$2"
}

# wall MASTER_A MASTER_B: moving a netdev drops its IPv6 addresses.
wall()
{
	local side namespaces=("" "$ns_a" "$ns_b")

	for side in 1 2; do
		ip -n "${namespaces[side]}" -batch - <<-END
			link set walled ${!side} up
			address replace 198.18.2.$side/24 dev walled
			address replace 2001:db8:2::$side/64 dev walled nodad
		END
	done
}

meets_in_vrf()
{
	client_server 18515 ibv_rc_pingpong -d "$links-walled-b" -g 1 -n 5 -e -- \
		ibv_rc_pingpong -d "$links-walled-a" -g 1 -n 5 -e "$ip_b"
}

net_up
both wires
wall nomaster nomaster
add_links a first second dummy walled
add_links b switch walled
wait_for 20 in_a ping -q -c 1 -W 1 198.18.1.2 >/dev/null

check "a client on the second NIC" leaves_by second first b 198.18.1.2 a 198.18.1.3
check "a server on the second NIC" leaves_by second first a 198.18.1.3 b 198.18.1.2
check "the same, from a dual-stack listener" leaves_by second first a 198.18.1.3 b 198.18.1.2 ::
check "a client on the first NIC" leaves_by first second b 198.18.1.2 a 198.18.1.1
check "IPv6, from the second NIC" leaves_by second first b 2001:db8:1::2 a 2001:db8:1::3
check "IPv6, to the second NIC" leaves_by second first a 2001:db8:1::3 b 2001:db8:1::2
check "replies that come in by the other NIC" replies_by_first
check "an address on a dummy" leaves_by first second a 198.18.1.5 b 198.18.1.2
check "with policy routing" with \
	$'route add 198.18.1.0/24 dev second table 7\nrule add from 198.18.1.3 table 7' \
	"rule delete from 198.18.1.3 table 7" leaves_by second first b 198.18.1.2 a 198.18.1.3
check "a more specific route stands" with "route add 198.18.1.2/32 dev first" \
	"route delete 198.18.1.2/32" leaves_by first second a 198.18.7.1 b 198.18.1.2

for masters in "master blue,nomaster" "nomaster,master blue" "master blue,master blue"; do
	wall "${masters%,*}" "${masters#*,}"
	check "VRF ($masters): a bound listener" pings b 198.18.2.2 a 198.18.2.1
	check "VRF ($masters): a wildcard listener" pings b 198.18.2.2 a 198.18.2.1 0.0.0.0
	check "VRF ($masters): IPv6" pings b 2001:db8:2::2 a 2001:db8:2::1 ::
done
check "VRF: a wildcard listener also serves the links outside" \
	pings b 198.18.1.2 a 198.18.1.1 0.0.0.0
check "VRF: without rdma_cm" meets_in_vrf
wires_down
