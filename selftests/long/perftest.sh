#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# perftest with the verbs that smoke.sh leaves out, since siw lacks most of them,
# then without rdma_cm, and then with the QPs of weft_roce.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require ib_{send,write,read,atomic}_{bw,lat}

port=18515

# completes PROGRAM SIZE ITERATIONS OPTION...: the report counts the iterations
# of all QPs. perftest checks each completion, but never looks at the data.
completes()
{
	local options=(-F -p "$port" -n 50 "${@:4}")

	[[ $1 == ib_atomic_* ]] || options+=(-s "$2")
	client_server "$port" "$1" -d "$link_b" "${options[@]}" --bind_source_ip "$ip_b" -- \
		"$1" -d "$link_a" "${options[@]}" "$ip_b" | tee "$tmp/report"
	grep -qE "^ *$2[[:space:]]+$3[[:space:]]" "$tmp/report"
}

run()
{
	port=$((port + 1))
	check "${link_a%_*}: $1 ${*:4}" "${guard[@]}" completes "$@"
}

pair_up "$driver" "$driver"
guard=(shielded)
run ib_send_bw 65536 50 -R --use-srq
# Not both at once. On iWARP perftest gives credits to the QP that an SRQ's
# receive was posted for, and one that gets more than it has sent stops posting.
run ib_send_bw 4096 200 -R -q 4
run ib_send_lat 64 50 -R --use-srq
run ib_write_bw 65536 50 -R --write_with_imm
run ib_write_bw 4096 200 -R --write_with_imm -q 4
run ib_write_lat 64 50 -R --write_with_imm
for operation in FETCH_AND_ADD CMP_AND_SWAP; do
	run ib_atomic_bw 8 50 -R -A $operation
	run ib_atomic_lat 8 50 -R -A $operation
done

guard=()
for verb in write read send; do
	run ib_${verb}_bw 65536 50
	run ib_${verb}_bw 4096 200 -q 4
	run ib_${verb}_lat 64 50
done
run ib_send_bw 4096 200 --use-srq -q 4
run ib_write_bw 65536 50 --write_with_imm
for operation in FETCH_AND_ADD CMP_AND_SWAP; do
	run ib_atomic_bw 8 50 -A $operation
	run ib_atomic_lat 8 50 -A $operation
done

pair_up weft_roce weft_roce
for kind in bw lat; do
	run ib_send_$kind 1000 50 -c UD
	run ib_send_$kind 4096 50 -c UC
	run ib_write_$kind 4096 50 -c UC
done
# perftest posts 100 receives, and waits for ever if a datagram finds none.
run ib_send_bw 1000 100 -c UD --use-srq -q 2
shield_perftest
for program in ib_{write,read,send}_{bw,lat}; do
	run "$program" 4096 50 -R
done
run ib_send_bw 1000 50 -c UD -R
run ib_atomic_bw 8 50 -R
