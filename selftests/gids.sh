#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The GID table, which each kernel's RDMA core treats in its own way.
# guest: uml stock
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"

# rebuilds COMMANDS: how often the RDMA core reads the GIDs anew, as b runs those
# commands of ip. weft asks from a worker. Port events take the same path, and
# Linux 7.3 raises one from within ip.
rebuilds()
{
	local instance=/sys/kernel/tracing/instances/weft-$$

	mkdir "$instance"
	echo 1 >"$instance/events/workqueue/workqueue_queue_work/enable"
	ip -n "$ns_b" -batch - <<<"$1"
	sleep "$slowdown"
	echo 0 >"$instance/tracing_on"
	grep -c "kworker.*ib_cache_event_task" "$instance/trace" || true
	rmdir "$instance"
}

has_link_local()
{
	grep -qs ^fe80 "/sys/class/infiniband/$link_b/ports/1/gids/"[1-9]
}

# The carrier comes up late, and brings a port event and an address with it.
only_real_changes()
{
	wait_for 20 has_link_local
	sleep "$slowdown"
	mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing
	expect 0 rebuilds "address replace $ip_b/24 dev $dev_b
		address add $ip_b/25 dev $dev_b
		address delete $ip_b/25 dev $dev_b
		address add 2001:db8:2::1/64 dev lo
		link set $dev_b alias other"
	expect 1 rebuilds "address add 198.51.100.200/32 dev $dev_b"
	expect 1 rebuilds "address delete 198.51.100.200/32 dev $dev_b"
}

pair_up weft weft
check "GID_CHANGE is raised only for a real change" only_real_changes
run_program rendezvous/meeting rtr-only/early ipv6 link-local 'itself/*'
run_programs
