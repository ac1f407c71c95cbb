# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034,SC2154
# Two namespaces, a and b, on a veth pair with an RDMA link at each end. By
# convention a is the client and b the server. Part of lib.sh.

ns_a=weft-$$-a ns_b=weft-$$-b
dev_a=veth-a dev_b=veth-b
# They differ because the RDMA core at times compares only indices.
index_a=101 index_b=102
ip_a=192.0.2.1 ip_b=192.0.2.2
ip6_a=2001:db8::1 ip6_b=2001:db8::2
link_a='' link_b=''
# How lib/host.c finds the pair.
export ns_a ns_b dev_a dev_b link_a link_b ip_a ip_b ip6_a ip6_b driver
pair_name=
# Some kernel consumers use only the first namespace. With a, b or ab here,
# that namespace stands in for those ends of the next pair.
at_home=
home_ends=
# What joins the next pair's ends: NAME_cable_up makes both netdevs, and
# NAME_cable_down removes them. lib/t3.sh has another kind.
cable=veth
pair_cable=
# For each value of WEFT_PATH: what netem does to each end's packets, and the
# sizes of TCP's buffers. host_netem() puts WEFT_NETEM back after a case.
declare -A path_netem=([rough]="delay 1ms loss 1% limit 100000")
declare -A path_buffers=([rough]="4096 32768 32768")
export WEFT_NETEM=${path_netem[$WEFT_PATH]:-}
# The start of a command that adds a queue for all that a sends.
egress_a=()
hairpin_table=7174
min_tso=/proc/sys/net/ipv4/tcp_min_tso_segs

# in_a COMMAND..., in_b COMMAND...: "ip netns exec" would mount a new sysfs,
# in which the links' settings are hidden.
in_a()
{
	nsenter --net="/run/netns/$ns_a" "$@"
}

in_b()
{
	nsenter --net="/run/netns/$ns_b" "$@"
}

# configure_end NAMESPACE NETDEV IPV4 IPV6
configure_end()
{
	ip -n "$1" -batch - <<-END
		link set lo up
		address add $3/24 dev $2
		address add $4/64 dev $2 nodad
		link set $2 up
	END
	# In a slow guest TCP shrinks its packets, which makes it slower still.
	((slowdown == 1)) || echo 44 | nsenter --net="/run/netns/$1" tee $min_tso >/dev/null
}

# impair_end NAMESPACE NETDEV: with TCP's usual 200 ms before it sends again,
# the test would spend its time waiting.
impair_end()
{
	nsenter --net="/run/netns/$1" sh -ec "
		tc qdisc add dev $2 root netem $WEFT_NETEM
		echo ${path_buffers[$WEFT_PATH]} >/proc/sys/net/ipv4/tcp_rmem
		echo ${path_buffers[$WEFT_PATH]} >/proc/sys/net/ipv4/tcp_wmem
		ip route replace ${ip_a%.*}.0/24 dev $2 rto_min 10ms
		ip route add ${ip6_a%:*}:/64 dev $2 rto_min 10ms metric 1"
}

# add_namespace a|b NAME: prints the ip command.
add_namespace()
{
	if [[ $home_ends == *$1* ]]; then
		echo "netns attach $2 $$"
	else
		echo "netns add $2"
	fi
}

# hairpin: sends IPv4 between two ends in one namespace over the veth pair. Over
# lo, rdma_cm would give both the server's link. The rule must precede the one
# for the local table, which is therefore put back behind it.
hairpin()
{
	echo 1 >"/proc/sys/net/ipv4/conf/$dev_a/accept_local"
	echo 1 >"/proc/sys/net/ipv4/conf/$dev_b/accept_local"
	ip -batch - <<-END
		route add $ip_b dev $dev_a src $ip_a table $hairpin_table
		route add $ip_a dev $dev_b src $ip_b table $hairpin_table
		rule add pref 0 iif lo lookup $hairpin_table
		rule add pref 1 lookup local
		rule delete pref 0 lookup local
		rule add pref 0 lookup local protocol kernel
		rule delete pref 1 lookup local
	END
}

veth_cable_up()
{
	ip link add $dev_a index $index_a netns "$ns_a" type veth \
		peer name $dev_b index $index_b netns "$ns_b"
}

veth_cable_down()
{
	[ -z "$home_ends" ] || ip -n "$ns_b" link delete $dev_b
}

# net_up: the namespaces and their netdevs, without RDMA links.
net_up()
{
	pair_down
	pair_name=$cable pair_cable=$cable home_ends=$at_home
	egress_a=(in_a tc qdisc add dev "$dev_a")
	ip -batch - <<-END
		$(add_namespace a "$ns_a")
		$(add_namespace b "$ns_b")
	END
	"${pair_cable}_cable_up"
	configure_end "$ns_a" $dev_a $ip_a $ip6_a
	configure_end "$ns_b" $dev_b $ip_b $ip6_b
	if [ -n "$WEFT_NETEM" ]; then
		impair_end "$ns_a" $dev_a
		impair_end "$ns_b" $dev_b
	fi
	[ "$home_ends" != ab ] || hairpin
	# rdma_cm misses an ARP reply that comes at once, and looks again only at its
	# timeout. By then a kernel consumer may have given up.
	[ -z "$home_ends" ] || in_a ping -q -c 1 $ip_b >/dev/null
}

link_is_active()
{
	[[ $(<"/sys/class/infiniband/$1/ports/1/state") == *ACTIVE ]]
}

pair_resources()
{
	{ rdma resource show "$link_a" && rdma resource show "$link_b"; } | cut -d' ' -f2-
}

# pair_up DRIVER_A DRIVER_B: each is weft, weft_roce, siw or rxe. Replaces an earlier pair.
pair_up()
{
	net_up
	pair_name="$1 to $2"
	in_a rdma link add "$1_$$a" type "$1" netdev $dev_a
	link_a=$1_$$a
	in_b rdma link add "$2_$$b" type "$2" netdev $dev_b
	link_b=$2_$$b
	wait_for 20 link_is_active "$link_a"
	wait_for 20 link_is_active "$link_b"
	idle_resources=$(pair_resources)
}

without_cqs()
{
	sed 's/ cq [0-9]*//'
}

# The RDMA core keeps the CQs that it lends to kernel consumers until the link
# goes, and warns then if one is still lent.
pair_is_idle()
{
	local now

	now=$(pair_resources)
	[ "$now" != "$idle_resources" ] || return 0
	[ "$(without_cqs <<<"$now")" = "$(without_cqs <<<"$idle_resources")" ] &&
		rdma resource show cq | awk -v a="$link_a" -v b="$link_b" \
			'($2 == a || $2 == b) && !/comm \[ib_core\]/ { exit 1 }'
}

remove_idle_links()
{
	wait_for 20 pair_is_idle || fail "left behind: $(pair_resources)"
	rdma link delete "$link_a"
	rdma link delete "$link_b"
}

# pair_down: also a case, which fails if an RDMA resource was left behind.
pair_down()
{
	[ -n "$pair_name" ] || return 0
	[ -z "$link_b" ] ||
		check "$pair_name: nothing is left behind" remove_idle_links
	[ "$home_ends" != ab ] || ip rule delete pref 0 iif lo lookup $hairpin_table
	"${pair_cable}_cable_down"
	link_a='' link_b='' pair_name=''
	ip -force -batch - <<-END
		netns delete $ns_a
		netns delete $ns_b
	END
}

# shield_siw: siw does not read bytes that arrive between its MPA reply and the
# end of its accept call, a few microseconds later. If b is siw, hold back
# what is sent to it for far longer than that.
shield_siw()
{
	[[ $link_b != siw_* ]] ||
		"${egress_a[@]}" root netem delay 100ms limit 100000
}

# shield_perftest: with -R, perftest's client connects a second time while its
# server is only starting to listen, and crashes if it is refused. So hold back
# what the client sends.
shield_perftest()
{
	"${egress_a[@]}" root netem delay 100ms limit 100000
}

has_connected()
{
	(($(link_counter "$link_a" connects) >= $1))
}

# shielded COMMAND...: for a case on two weft links, in which perftest -R is to run
# with no delay. The delay lasts only until its second connection is made.
shielded()
{
	local netem=(in_a tc qdisc replace dev "$dev_a" root netem limit 100000 delay) connects lifter

	connects=$(link_counter "$link_a" connects)
	"${netem[@]}" 100ms
	{ wait_for 60 has_connected $((connects + 2)) && "${netem[@]}" 0ms; } &
	lifter=$!
	"$@"
	wait $lifter
}

# link_set LINK NAME VALUE, link_get LINK NAME: a weft link's settings.
link_set()
{
	echo "$3" >"/sys/class/infiniband/$1/weft/$2"
}

link_get()
{
	echo "$(<"/sys/class/infiniband/$1/weft/$2")"
}

# link_counter LINK NAME
link_counter()
{
	echo "$(<"/sys/class/infiniband/$1/ports/1/hw_counters/$2")"
}

both_received()
{
	echo $(($(link_counter "$link_a" received_bytes) + $(link_counter "$link_b" received_bytes)))
}

# carries BYTES COMMAND...: it succeeds, and the links receive at least that much.
carries()
{
	local before got

	before=$(both_received)
	"${@:2}"
	got=$(($(both_received) - before))
	((got >= $1)) || fail "the links received $got bytes, not $1"
}

# ipv4_gid LINK: the index of its IPv4 address, which depends on what came first.
ipv4_gid()
{
	local file

	for file in "/sys/class/infiniband/$1/ports/1/gids"/?; do
		[[ $(<"$file") != 0000:0000:0000:0000:0000:ffff:* ]] || { echo "${file##*/}" && return; }
	done
	fail "$1 has no IPv4 GID"
}

# listening a|b PORT: over TCP, as iWARP does, or through rdma_cm alone.
listening()
{
	[ -n "$("in_$1" ss -Hltn "sport = :$2")" ] && return
	[[ $link_a$link_b == *@(rxe|roce)* ]] &&
		[[ $("in_$1" rdma resource show cm_id) =~ LISTEN[^$'\n']*:$2\  ]]
}

# wait_listen a|b PORT
wait_listen()
{
	wait_for 60 listening "$@"
}

listening_or_gone()
{
	listening b "$1" || [ ! -d "/proc/$2" ]
}

# client_server PORT SERVER... -- CLIENT...: for use in a case. Runs the server
# in b and, once it listens, the client in a. Both must succeed. The server's
# output is kept in $tmp/server, and shown on failure.
client_server()
{
	local port=$1 server=() pid

	for (( ; ; )); do
		shift
		[ "$1" != -- ] || break
		server+=("$1")
	done
	in_b "${server[@]}" >"$tmp/server" 2>&1 &
	pid=$!
	wait_for 60 listening_or_gone "$port" $pid && in_a "${@:2}" && wait $pid && return
	echo "client or server failed with status $?"
	quote "server: " "$tmp/server"
	return 1
}

# perftest_pair PROGRAM PORT SIZE OPTION...: its report proves that it ran to the end.
# The rates mean nothing on a loaded machine. A wildcard listener would reach both
# links, and two drivers cannot share its port.
perftest_pair()
{
	local options=(-F -p "$2" -s "$3" -n 20 "${@:4}")

	client_server "$2" "$1" -d "$link_b" "${options[@]}" --bind_source_ip "$ip_b" -- \
		"$1" -d "$link_a" "${options[@]}" "$ip_b" | tee "$tmp/report"
	grep -qE "^ *$3[[:space:]]+20[[:space:]]" "$tmp/report"
}

# rping_pair ADDRESS PORT ROUNDS SIZE [OPTION...]: rping exits with 0 after some
# errors, so its rounds are counted.
rping_pair()
{
	local options=(-a "$1" -p "$2" -C "$3" -S "$4" -V "${@:5}")

	client_server "$2" rping -s "${options[@]}" -- \
		rping -c -v "${options[@]}" >"$tmp/pings" ||
		fail "$(cut -c -100 "$tmp/pings")" || return
	expect "$3" grep -c "^ping data" "$tmp/pings"
}
