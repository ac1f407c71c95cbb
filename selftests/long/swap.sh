#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# One machine swaps to the other's NVMe-oF target, with next to no memory left.
# guest: hosts
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/hosts.sh
source "$selftests/lib/hosts.sh"
# shellcheck source=selftests/lib/nvme.sh
source "$selftests/lib/nvme.sh"
require mkswap python3 swapon
nvme_require rdma

nvme_nqn=${nvme_nqn%-*}-swap
nvmet_subsystem=$configfs/nvmet/subsystems/$nvme_nqn
spare_mib=40 used_mib=100

# Fills so many MiB, and checks every page.
churn='
import sys
pages = [bytearray(i.to_bytes(8, "big") * 512) for i in range(int(sys.argv[1]) * 256)]
for i, page in enumerate(pages):
    assert page == i.to_bytes(8, "big") * 512'

figure()
{
	awk -v key="$1" '$1 == key { print $2 }' "$2"
}

server()
{
	truncate -s 256M "$tmp/disk"
	nvme_target_up rdma "$own_ip" "$tmp/disk"
	announce $nvme_port
	await_peer
}

swap_out()
{
	local before

	before=$(figure pswpout /proc/vmstat)
	mkdir "$tmp/ballast"
	unshare --mount sh -ec "mount -t tmpfs -o noswap,size=100% tmpfs $tmp/ballast
		fallocate -l $(($(figure MemAvailable: /proc/meminfo) / 1024 - spare_mib))M $tmp/ballast/file
		python3 -I -S -c '$churn' $used_mib"
	(($(figure pswpout /proc/vmstat) - before >= 256 * spare_mib / 2)) || fail "too little was swapped"
}

client()
{
	local qps

	await_peer
	nvme_connect rdma "$peer_ip" --keep-alive-tmo 60
	qps=$(rdma resource show qp)
	mkswap "$(nvme_disk)"
	swapon "$(nvme_disk)"
	swap_out
	swapoff "$(nvme_disk)"
	expect "$qps" rdma resource show qp
	nvme_down
	announce
	wait_for 60 ping -q -c 3 "$peer_ip"
}

host_up 2
timeout=300 check "swap, as the $WEFT_ROLE" "$WEFT_ROLE"
