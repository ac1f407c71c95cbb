#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# UCX's own benchmark and its client-server example.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require cc ucx_perftest unshare

examples=/usr/share/doc/libucx-dev/examples
[ -d $examples ] || skip_all "libucx-dev is not installed"
port=13337

# both_ends SERVER... -- CLIENT...: each with its own link, and no shared memory.
both_ends()
{
	local words=(unshare --ipc env "UCX_NET_DEVICES=$link_b:1") word

	for word; do
		words+=("$word")
		[ "$word" != -- ] || words+=(unshare --ipc env "UCX_NET_DEVICES=$link_a:1")
	done
	client_server "$port" "${words[@]}"
}

# perftest TEST BYTES COUNT [OPTION...]
perftest()
{
	both_ends ucx_perftest -p "$port" -- \
		ucx_perftest -p "$port" "$ip_b" -t "$1" -s "$2" -n "$3" -w 2 "${@:4}" |
		tee "$tmp/report"
	grep -E "^Final: +$3 " "$tmp/report"
}

# example stream|tag|am: it connects through rdma_cm, and its server never exits.
example()
{
	local options=(-c "$1" -p "$port" -s 100000)

	in_b unshare --ipc env "UCX_NET_DEVICES=$link_b:1" stdbuf -oL \
		"$tmp/example" -l "$ip_b" "${options[@]}" >"$tmp/server" 2>&1 &
	wait_listen b "$port"
	in_a unshare --ipc env "UCX_NET_DEVICES=$link_a:1" "$tmp/example" -a "$ip_b" "${options[@]}" |
		grep "UCP TEST SUCCESS"
	wait_for 10 grep -q "UCP TEST SUCCESS" "$tmp/server"
}

run()
{
	port=$((port + 1))
	check "${*:2}" carries "$@"
}

cc -o "$tmp/example" $examples/ucp_client_server.c -lucp -lucs
pair_up weft_roce weft_roce
run 1280 perftest tag_lat 64 20
run 20000000 perftest tag_bw 1000000 20
run 2000000 perftest ucp_put_bw 100000 20
run 80000 perftest ucp_am_bw 4000 20
for api in stream tag am; do
	run 100000 example $api
done
