#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# weft_t3 on the model of a T3, as client (a) and as server (b): which flows it
# takes, and how they end. traffic.sh has the programs and the other peers.
# guest: qemu checked
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/t3.sh
source "$selftests/lib/t3.sh"
require rmmod
t3_require
modprobe weft_t3

prepared()
{
	ip_a=198.18.0.1 ip_b=198.18.0.2 "$programs/t3/choice" "prepared/$1"
}

# near COMMAND..., far COMMAND...: at the T3's end, and at the other.
near()
{
	"in_$t3_end" "$@"
}

far()
{
	"in_$far_end" "$@"
}

# second_subnet NEAR_NETDEV FAR_NETDEV
second_subnet()
{
	local -A number=([a]=1 [b]=2)

	near ip address add "198.18.0.${number[$t3_end]}/24" dev "$1"
	far ip address add "198.18.0.${number[$far_end]}/24" dev "$2"
}

over_vlan()
{
	near ip link add t3vlan up link "$port" type vlan id 7
	far ip link add t3vlan up link "$far_dev" type vlan id 7
	second_subnet t3vlan t3vlan
	check_ktap "$t3_end: a VLAN on the port" prepared route
	near ip link delete t3vlan
	far ip link delete t3vlan
}

# under bridge|bond
under()
{
	near ip -batch - <<-END
		link add t3master up type $1
		link set $port down
		link set $port master t3master
		link set $port up
	END
	second_subnet t3master "$far_dev"
	near rdma link add t3master type weft netdev t3master
	wait_for 20 link_is_active t3master
	local -x "link_$t3_end=t3master"
	check_ktap "$t3_end: a $1 over the port" prepared route
	near ip link delete t3master
	near ip link set "$port" up
	far ip address flush dev "$far_dev" to 198.18.0.0/24
	far ip neighbour flush dev "$far_dev"
}

# The port's link goes with the move, so the pair gets a new one afterwards.
in_other_namespace()
{
	local link=link_$t3_end

	ip netns add "t3-$$"
	ip link set "$port" netns "t3-$$" up
	wait_for 20 test ! -e "/sys/class/infiniband/${!link}"
	(
		export "ns_$t3_end=t3-$$"
		second_subnet "$port" "$far_dev"
		near rdma link add "${!link}" type weft netdev "$port"
	)
	wait_for 20 link_is_active "${!link}"
	check_ktap "$t3_end: the port in another namespace" \
		eval "export ns_$t3_end=t3-$$; prepared namespace"
	ip -n "t3-$$" link set "$port" netns $$
	ip netns delete "t3-$$"
	wait_for 20 test ! -e "/sys/class/infiniband/${!link}"
	near rdma link add "${!link}" type weft netdev "$port"
	idle_resources=$(pair_resources)
}

for ends in "a b" "b a"; do
	t3_pair_up "${ends% *}" weft weft
	export t3_end
	far_end=${ends#* }
	port=dev_$t3_end far_dev=dev_$far_end
	port=${!port} far_dev=${!far_dev}
	for program in t3/flows t3/choice; do
		timeout=400 check_ktap "$t3_end: $program" "$programs/$program" 'both/*' "$t3_end/*"
	done
	over_vlan
	under bridge
	under bond
	in_other_namespace
done
