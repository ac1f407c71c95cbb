#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Programs that connect their QPs as on InfiniBand, without rdma_cm.
# "rendezvous.sh PROGRAM [FILTER]..." runs a part of it.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require tc ibv_rc_pingpong ibv_srq_pingpong

port=18515

# pingpong PROGRAM OPTION...: -c has the server check what it receives.
pingpong()
{
	local options=(-g 0 -c -n 200 -p "$port" "${@:2}")

	client_server "$port" "$1" -d "$link_b" "${options[@]}" -- \
		"$1" -d "$link_a" "${options[@]}" "$ip_b" | tee "$tmp/report"
	grep -q "^200 iters" "$tmp/report"
	grep -q "^200 iters" "$tmp/server"
	refused grep "invalid data" "$tmp/server"
}

run()
{
	port=$((port + 1))
	check "$*" pingpong "$@"
}

pair_up weft weft
# An address whose frames go to a MAC address that nobody has.
ip -n "$ns_a" neighbour add 192.0.2.99 lladdr 02:00:00:00:00:99 dev "$dev_a"
run_part "$@"
run ibv_rc_pingpong
run ibv_rc_pingpong -e
run ibv_rc_pingpong -N
run ibv_srq_pingpong
run ibv_srq_pingpong -e
run_programs
