# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034,SC2154
# Pairs of which one end is a port of the T3 model in modules/t3model/. Source it after
# lib.sh.

# Each count and each switch is a file here.
export t3_dir=/sys/kernel/debug/t3model
# The adapter's own namespace, which has the wire and the adapter's sockets.
ns_t3=weft-$$-t3
t3_end=

in_t3()
{
	nsenter --net="/run/netns/$ns_t3" "$@"
}

t3_unload()
{
	[ ! -d /sys/module/weft_t3 ] || wait_for 20 rmmod weft_t3
	rmmod cxgb3
}

# t3_require: for use before the first case.
t3_require()
{
	local module=$programs/modules/t3model/cxgb3.ko

	[ -f "$module" ] || skip_all "the T3 model was not built: it needs cxgb3's source"
	[ ! -d /sys/module/cxgb3 ] || skip_all "another cxgb3 is loaded"
	insmod "$module"
	defer check "weft_t3 and the model unload" t3_unload
}

# t3_count NAME
t3_count()
{
	echo "$(<"$t3_dir/$1")"
}

# t3_set NAME VALUE: until pair_down.
t3_set()
{
	echo "$2" >"$t3_dir/$1"
}

# t3_reset: a fatal error and its recovery. Peers are told nothing.
t3_reset()
{
	t3_set command reset
}

# t3_unplug, t3_plug: its two halves. The port passes ordinary traffic throughout.
t3_unplug()
{
	t3_set command unplug
}

t3_plug()
{
	t3_set command plug
}

# The adapter takes any address as its own, and has no TIME_WAIT.
t3_cable_up()
{
	local port=$dev_a port_index=$index_a far=$dev_b far_index=$index_b far_ns=$ns_b

	[ "$t3_end" = a ] ||
		port=$dev_b port_index=$index_b far=$dev_a far_index=$index_a far_ns=$ns_a
	ip -batch - <<-END
		netns add $ns_t3
		link add wire netns $ns_t3 mtu 9600 type veth peer name $far index $far_index netns $far_ns
	END
	ip -n "$far_ns" link set "$far" mtu 1500 up
	in_t3 bash -e <<-END
		cd /proc/sys/net
		echo 1 >ipv6/conf/all/disable_ipv6
		echo 0 >ipv4/tcp_max_tw_buckets
		(($slowdown == 1)) || echo 44 >$min_tso
		ip link set wire up
		echo attach wire $port $port_index >$t3_dir/command
	END
	ip -n "$ns_t3" -batch - <<-END
		link set lo up
		link set engine up
		route add default dev engine
		route add local default dev lo table 1
		rule add iif engine lookup 1
	END
	# Offloaded frames pass no queue of the port's.
	[ "$t3_end" != a ] || egress_a=(in_t3 tc qdisc add dev wire)
}

t3_is_idle()
{
	(($(t3_count tids) + $(t3_count servers) + $(t3_count host_entries) == 0))
}

t3_becomes_idle()
{
	wait_for 20 t3_is_idle ||
		fail "left: $(t3_count tids) TIDs, $(t3_count servers) servers," \
			"$(t3_count host_entries) entries in cxgb3's tables"
}

t3_saw_no_violation()
{
	expect 0 t3_count violations || fail "$(dmesg | grep 't3model: ' | tail -n 20)"
}

t3_cable_down()
{
	check "$pair_name: the adapter is left idle" t3_becomes_idle
	t3_set command detach
	check "$pair_name: the adapter saw no violation" t3_saw_no_violation
	# A test may have deleted the far end, and the wire with it.
	ip -n "$ns_t3" link delete wire 2>/dev/null || true
	ip netns delete "$ns_t3"
}

# t3_pair_up a|b DRIVER_A DRIVER_B: as pair_up, with the model's port for that
# end, in the first namespace. The counts start from zero.
t3_pair_up()
{
	local ends=$1

	[ "$at_home" != ab ] || ends=ab
	pair_down
	t3_end=$1
	cable=t3 at_home=$ends pair_up "$2" "$3"
	pair_name+=", T3 at $1"
}
