#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# weft-iplink between three namespaces on a bridge. Host N is 192.0.2.N there,
# and 198.18.0.N on the link.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require weft-iplink weft-bench nstat rping tc

ns=weft-$$
port=7480
patience=$((30 * slowdown))
daemons=()

# on HOST COMMAND...
on()
{
	nsenter --net="/run/netns/$ns-$1" "${@:2}"
}

add_host()
{
	ip netns add "$ns-$1"
	defer ip netns delete "$ns-$1"
	ip -n "$ns-hub" link add "port$1" up master hub type veth \
		peer name eth0 index "10$1" netns "$ns-$1"
	configure_end "$ns-$1" eth0 "192.0.2.$1" "2001:db8::$1"
	on "$1" rdma link add "$ns-$1" type "$driver" netdev eth0
}

has_link()
{
	[ -n "$(ip -n "$ns-$1" route show 198.18.0.0/24)" ]
}

# start HOST OPTION...: not in a case, which would take the program with it.
start()
{
	nsenter --net="/run/netns/$ns-$1" weft-iplink -v "${@:2}" \
		ip0 "198.18.0.$1/24" "192.0.2.$1" 2>"$tmp/log$1" &
	daemons[$1]=$!
	wait_for 30 has_link "$1" || fail "$(<"$tmp/log$1")"
}

stop()
{
	local host

	for host; do
		[ -v "daemons[host]" ] || continue
		kill "${daemons[host]}" || true
		wait "${daemons[host]}" || true
		unset "daemons[host]"
	done
}

# logged HOST TEXT
logged()
{
	grep -qF "$2" "$tmp/log$1"
}

# has HOST KIND COUNT: of RDMA resources.
has()
{
	[[ "$(rdma resource show "$ns-$1") " == *" $2 $3 "* ]]
}

# counted HOST COUNTER COUNT
counted()
{
	[[ $(on "$1" nstat -asz "$2") =~ $2\ +$3\  ]]
}

# stream FROM TO: weft-bench checks the data.
stream()
{
	local options=(-p "$((7000 + $1 * 100 + $2 * 10))") server

	on "$2" weft-bench --server --once "${options[@]}" "198.18.0.$2" &
	server=$!
	wait_for 30 tcp_listens "$2" "${options[1]}"
	on "$1" weft-bench "${options[@]}" -t "$patience" -n 64 tcp-stream "198.18.0.$2"
	wait $server
}

tcp_listens()
{
	[ -n "$(on "$1" ss -Hltn "sport = :$2")" ]
}

# case_with_logs NAME COMMAND...
case_with_logs()
{
	local before=$failures host

	check "$@"
	((failures > before)) || return 0
	for host in 1 2 3; do
		quote "# host $host: " "$tmp/log$host"
	done
}

# complains TEXT ARGUMENT...
complains()
{
	refused on 1 weft-iplink "${@:2}" 2>"$tmp/complaint"
	grep -F -- "$1" "$tmp/complaint" || fail "${*:2}: $(<"$tmp/complaint")"
}

bad_arguments()
{
	complains "needs NETDEV" ip1
	complains "--threads takes a number" -t 0 ip1 198.18.1.1/24 192.0.2.1
	complains "lacks a length" ip1 198.18.1.1 192.0.2.1
	complains "not an IPv4 address" ip1 198.18.1.1/24 2001:db8::1
	complains "differ in their host number" ip1 198.18.1.2/24 192.0.2.1
	complains "exists already" eth0 198.18.1.1/24 192.0.2.1
	complains "cannot listen" ip1 198.18.1.1/24 192.0.2.1
}

# Both programs wake with a packet waiting, and the delay keeps each request on
# its way until the other has left. Neither packet may be lost.
crossed_requests()
{
	local host pings=()

	kill -STOP "${daemons[1]}" "${daemons[2]}"
	for host in 1 2; do
		on hub tc qdisc add dev "port$host" root netem delay 150ms
		on $host ping -c 1 -W "$patience" "198.18.0.$((3 - host))" &
		pings+=($!)
		wait_for 30 counted $host IcmpOutEchos 1
	done
	kill -CONT "${daemons[1]}" "${daemons[2]}"
	for host in 1 2; do
		wait "${pings[host - 1]}"
	done
	logged 2 "requests crossed"
	for host in 1 2; do
		on hub tc qdisc delete dev "port$host" root
		wait_for 30 has $host qp 1
		expect 1 grep -c ": connected" "$tmp/log$host"
	done
}

ring_of_streams()
{
	local host streams=()

	for host in 1 2 3; do
		stream $host $((host % 3 + 1)) &
		streams+=($!)
	done
	for host in 1 2 3; do
		wait "${streams[host - 1]}"
	done
}

shared_queue()
{
	local host

	for host in 1 2 3; do
		wait_for 30 has $host qp 2
		has $host srq 1
	done
}

full_size_packet()
{
	on 1 ping -c 1 -W "$patience" -M "do" -s $((65520 - 28)) 198.18.0.3
}

# The honest ping follows the forged one, so its answer shows that both arrived.
forged_source()
{
	on 1 ip address add 198.18.0.9/32 dev ip0
	counted 2 IcmpInEchos 1
	refused on 1 ping -c 1 -W 0.1 -I 198.18.0.9 198.18.0.2
	on 1 ping -c 1 -W "$patience" -I 198.18.0.1 198.18.0.2
	counted 2 IcmpInEchos 2
	on 1 ip address delete 198.18.0.9/32 dev ip0
}

# rping may hang once it is rejected, and ends with the case.
stranger()
{
	on 1 rping -c -C 1 -a 192.0.2.2 -p $port &
	wait_for 30 logged 2 "192.0.2.1: refused: another protocol"
}

peer_is_forgotten()
{
	wait_for 30 has 2 qp 1
	wait_for 30 has 3 qp 1
}

idle_close()
{
	stream 1 2
	wait_for 30 has 1 qp 0
	logged 1 "198.18.0.2: idle"
	peer_is_forgotten
}

nothing_left()
{
	local host

	for host in 1 2 3; do
		wait_for 20 has $host pd 0
		has $host cm_id 0
		rdma link delete "$ns-$host"
	done
}

modprobe -q tun || true
ip netns add "$ns-hub"
defer ip netns delete "$ns-hub"
ip -n "$ns-hub" link add hub up type bridge
defer stop 1 2 3
for host in 1 2 3; do
	add_host $host
	start $host -c 8 -i 600 -t $host
done

check "bad arguments are explained" bad_arguments
case_with_logs "simultaneous connects settle to one connection" crossed_requests
case_with_logs "a forged source address is dropped" forged_source
case_with_logs "another protocol is refused" stranger
case_with_logs "three TCP streams at once" ring_of_streams
case_with_logs "one connection per peer, on one SRQ" shared_queue
case_with_logs "a packet of the full MTU" full_size_packet
stop 1
case_with_logs "a peer that exits is forgotten" peer_is_forgotten
start 1 -c 8 -i 1
case_with_logs "an idle connection is closed" idle_close
case_with_logs "three TCP streams after that" ring_of_streams
stop 1 2 3
check "nothing is left behind" nothing_left
