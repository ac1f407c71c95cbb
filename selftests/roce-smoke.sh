#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Unmodified rdma-core and perftest programs on "type weft_roce".
# guest: uml stock
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require ibv_devinfo ibv_{ud,uc}_pingpong rping udaddy mckey ib_{send,write}_bw

port=18515

device_info()
{
	in_a ibv_devinfo -v -d "$link_a" | tee "$tmp/info"
	grep -q "transport:.*InfiniBand" "$tmp/info"
	grep -q "::ffff:$ip_a, RoCE v2" "$tmp/info"
}

# pingpong ud|uc: -c has the server check what it receives.
pingpong()
{
	local options=(-c -e -n 20 -s 1000 -p "$port")

	client_server "$port" "ibv_$1_pingpong" -d "$link_b" -g "$gid_b" "${options[@]}" -- \
		"ibv_$1_pingpong" -d "$link_a" -g "$gid_a" "${options[@]}" "$ip_b" |
		grep "^20 iters"
	refused grep "invalid data" "$tmp/server"
}

datagrams()
{
	client_server 7174 udaddy -b "$ip_b" -C 10 -S 1000 -- udaddy -s "$ip_b" -C 10 -S 1000 |
		grep "data transfers complete"
}

has_joined()
{
	[[ $(in_b ss -Hlun) == *233.252.0.9* ]]
}

# mckey exits with 0 even if it cannot join. Its sender waits for 3 s first.
multicast()
{
	in_b mckey -m 233.252.0.9 -b "$ip_b" -C 10 -S 1000 >"$tmp/server" &
	wait_for 30 has_joined
	in_a mckey -m 233.252.0.9 -b "$ip_a" -C 10 -S 1000 -s | grep "data transfers complete"
	wait $!
	grep "data transfers complete" "$tmp/server"
}

# perftest PROGRAM OPTION...
perftest()
{
	perftest_pair "$1" "$port" 1000 "${@:2}"
}

# run BYTES COMMAND...
run()
{
	port=$((port + 1))
	check "${*:2}" carries "$@"
}

pair_up weft_roce weft_roce
gid_a=$(ipv4_gid "$link_a") gid_b=$(ipv4_gid "$link_b")
check "ibv_devinfo shows a RoCE v2 port" device_info
run 12000 rping_pair "$ip_b" 7174 3 4001
run 12000 rping_pair "$ip6_b" 7175 3 4001 -q
run 20000 pingpong ud
run 20000 pingpong uc
run 10000 datagrams
run 10000 multicast
run 20000 perftest ib_send_bw -c UD
run 20000 perftest ib_send_bw -c UC
shield_perftest
run 20000 perftest ib_write_bw -R
