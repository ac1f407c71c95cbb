# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
# Each of two machines both listens and connects, through rdma_cm and without it.

# shellcheck source=selftests/lib/hosts.sh
source "$selftests/lib/hosts.sh"
require rping ibv_rc_pingpong ib_read_bw ib_atomic_bw

rping=(rping -p 7174 -C 10 -S 30001 -V -v)
pingpong=(ibv_rc_pingpong -d "$link" -p 7175 -g 0 -c -e -n 50 -s 70001)
reads=(ib_read_bw -d "$link" -p 7176 -F -e -n 20)
atomics=(ib_atomic_bw -d "$link" -p 7177 -F -e -n 20)

# Each leaves its report in $tmp/PROGRAM.ROLE.
exchange()
{
	local servers=() server

	"${rping[@]}" -s -a "$own_ip" >"$tmp/rping.server" &
	servers+=($!)
	"${pingpong[@]}" >"$tmp/pingpong.server" &
	servers+=($!)
	"${reads[@]}" >"$tmp/reads.server" &
	servers+=($!)
	"${atomics[@]}" >"$tmp/atomics.server" &
	servers+=($!)
	announce 7174 7175 7176 7177
	await_peer
	"${rping[@]}" -c -a "$peer_ip" >"$tmp/rping.client"
	"${pingpong[@]}" "$peer_ip" >"$tmp/pingpong.client"
	"${reads[@]}" "$peer_ip" >"$tmp/reads.client"
	"${atomics[@]}" "$peer_ip" >"$tmp/atomics.client"
	for server in "${servers[@]}"; do
		wait "$server"
	done
}

# ibv_rc_pingpong's client marks the start of each of its own pages. If the machines'
# page sizes differ, WEFT_LARGEST_PAGE says where the server can expect a mark.
marks_arrived()
{
	awk -v page="$(getconf PAGESIZE)" -v largest="${WEFT_LARGEST_PAGE:-1}" \
		'/invalid data/ && $NF * page % largest == 0 { print; exit 1 }' "$1"
}

without_rdma_cm()
{
	grep "^50 iters" "$tmp/pingpong.$1"
	marks_arrived "$tmp/pingpong.$1"
	grep -E "^ *65536\s+20\s" "$tmp/reads.$1"
	grep -E "^ *8\s+20\s" "$tmp/atomics.$1"
}

counted_no_failure()
{
	expect 0 sort -u "/sys/class/infiniband/$link/ports/1/hw_counters/"{crc_errors,*_terminates}
}

check_exchange()
{
	local role

	timeout=400 check "the programs run" exchange
	for role in server client; do
		check "through rdma_cm, as $role" expect 10 grep -c "ping data" "$tmp/rping.$role"
		check "without rdma_cm, as $role" without_rdma_cm $role
	done
	check "neither end found fault with the other" counted_no_failure
	check "nothing is left behind" host_is_idle
}
