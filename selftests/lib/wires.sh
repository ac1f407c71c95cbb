# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
# More netdevs and links between pair.sh's namespaces. A netdev has the same
# name in both, and its links are $links-NETDEV-a and $links-NETDEV-b.

links=w$$

# both FUNCTION: runs the ip commands that "FUNCTION 1" prints in a, and those
# of "FUNCTION 2" in b.
both()
{
	"$1" 1 | ip -n "$ns_a" -batch -
	"$1" 2 | ip -n "$ns_b" -batch -
}

# veth SIDE NETDEV...: prints the commands that create the pairs.
veth()
{
	local netdev

	(($1 == 1)) || return 0
	for netdev in "${@:2}"; do
		echo "link add $netdev type veth peer name $netdev netns $ns_b"
	done
}

# subnet SIDE NETDEV NUMBER: prints those that bring it up as 198.18.NUMBER.SIDE.
subnet()
{
	echo "address add 198.18.$3.$1/24 dev $2"
	echo "link set $2 up"
}

# add_links a|b NETDEV...
add_links()
{
	local netdev

	for netdev in "${@:2}"; do
		echo "link add $links-$netdev-$1 type $driver netdev $netdev"
	done | "in_$1" rdma -b -
}

no_links_left()
{
	! compgen -G "/sys/class/infiniband/$links-*" >/dev/null
}

# wires_down: a socket or connection that was leaked would hold its namespace.
wires_down()
{
	pair_down
	check "the links go with their namespaces" wait_for 60 no_links_left
}

# reach TITLE: a case for each route on standard input; see addressing/reach.c.
reach()
{
	local routes

	IFS= read -r -d '' routes || true
	check_ktap "$1" follow_routes "$routes"
}

follow_routes()
{
	"$programs/addressing/reach" <<<"$1"
}
