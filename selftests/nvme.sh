#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The kernel's NVMe-oF host and target. long/nvme.sh has more.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=selftests/lib/nvme.sh
source "$selftests/lib/nvme.sh"
require rping tc
nvme_require rdma

mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing
tracing=/sys/kernel/tracing/instances/weft-$$

discovers()
{
	[[ $(nvme_fabrics discover rdma "$ip_b") == *"$nvme_nqn"* ]]
}

# reserve_allocations COMMAND...: how many of TCP's may use the memory reserves.
reserve_allocations()
{
	mkdir $tracing
	echo 1 >$tracing/events/kmem/kmem_cache_alloc/enable
	"$@" >&2
	echo 0 >$tracing/tracing_on
	grep -c 'call_site=__alloc_skb.*__GFP_MEMALLOC' $tracing/trace || true
	rmdir $tracing
}

uses_reserves()
{
	(($(reserve_allocations dd if=/dev/zero of="$(nvme_disk)" bs=4k count=8 oflag=direct) > 0))
}

# Each QP's work runs on a queue that tells whether it has the reserves.
target_has_no_reserves()
{
	mkdir $tracing
	echo 1 >$tracing/events/workqueue/workqueue_queue_work/enable
	dd if="$(nvme_disk)" of=/dev/null bs=4k count=8 iflag=direct
	cat $tracing/trace >"$tmp/trace"
	rmdir $tracing
	grep -m 1 'function=send_work.*workqueue=weft_data' "$tmp/trace"
}

# The host gives up on the path, and the target's file stands in for a second one.
# The target has heard nothing, and would take the old write if TCP sent it again.
stale_write()
{
	local controller

	controller=$(nvme_controller)
	echo 0 >"$controller/fast_io_fail_tmo"
	head -c 4096 /dev/urandom | tee "$tmp/old" | tr -c '' n >"$tmp/new"
	echo 500 | tee "$controller"/nvme*n1/queue/io_timeout
	tc qdisc add dev "$dev_a" root netem loss 100%
	dd if="$tmp/old" of="$(nvme_disk)" bs=4k oflag=direct &
	wait_for 20 refused grep -qx live "$controller/state"
	echo 1 >"$controller/delete_controller"
	refused wait $!
	dd if="$tmp/new" of="$tmp/disk" conv=notrunc
	tc qdisc delete dev "$dev_a" root
	sleep 4
	cmp -n 4096 "$tmp/new" "$tmp/disk"
}

at_home=ab
pair_up "$driver" "$driver"
nvme_cases "$pair_name" rdma
check "discovery lists the subsystem" discovers
check "the host may use the memory reserves" uses_reserves
check "the host disconnects" nvme_down
check "a program may not" expect 0 reserve_allocations rping_pair "$ip_b" 7471 3 100
check "the host connects again" nvme_up rdma "$ip_b" "$tmp/disk"
check "a write that has failed never lands" stale_write
check "the target goes" nvme_down

pair_up weft_roce weft_roce
nvme_cases "$pair_name" rdma
check "$pair_name: the host may use the memory reserves" uses_reserves
check "$pair_name: the target may not" target_has_no_reserves
check "$pair_name: a write that has failed never lands" stale_write
check "$pair_name: the target goes" nvme_down
