#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# UCX's own benchmark and its client-server example.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/mpi.sh
source "$selftests/lib/mpi.sh"
require cc mpiexec.openmpi ucx_perftest unshare

examples=/usr/share/doc/libucx-dev/examples
[ -d $examples ] || skip_all "libucx-dev is not installed"
port=13337

# perftest TEST BYTES COUNT: Debian's build meets its peer only through Open MPI.
perftest()
{
	under_openmpi 1 ucx_perftest -t "$1" -s "$2" -n "$3" -w 2 | tee "$tmp/report"
	grep -E "^Final: +$3 " "$tmp/report"
}

# example stream|tag|am: it connects through rdma_cm, and its server never exits.
example()
{
	local options=(-c "$1" -p "$port" -s 100000) message

	in_b unshare --ipc env "UCX_NET_DEVICES=$link_b:1" stdbuf -oL \
		"$tmp/example" -l "$ip_b" "${options[@]}" >"$tmp/server" 2>&1 &
	wait_listen b "$port"
	in_a unshare --ipc env "UCX_NET_DEVICES=$link_a:1" "$tmp/example" -a "$ip_b" "${options[@]}" \
		>"$tmp/client"
	wait_for 10 grep -q "UCP TEST SUCCESS" "$tmp/server"
	message=$(awk 'length >= 99999' "$tmp/client" | grep .)
	expect "$message" awk 'length >= 99999' "$tmp/server"
}

run()
{
	port=$((port + 1))
	check "${*:2}" carries "$@"
}

cc -o "$tmp/example" $examples/ucp_client_server.c -lucp -lucs
pair_up weft_roce weft_roce
mpi_hosts_up
run 1280 perftest tag_lat 64 20
run 20000000 perftest tag_bw 1000000 20
run 2000000 perftest ucp_put_bw 100000 20
run 80000 perftest ucp_am_bw 4000 20
for api in stream tag am; do
	run 100000 example $api
done
