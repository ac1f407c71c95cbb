#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# weft beside idle jobs, real-time threads, isolated CPUs and bystanders.
# guest: smp on 7.3
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require chrt tc
(($(nproc) > 1)) || skip_all "needs two CPUs"

groups=$tmp/cgroups

beside_poller()
{
	taskset -c 1 chrt -f 1 sh -c 'while :; do :; done' &
	taskset -c 0 "$selftests/consumer.sh" prompt
}

with_cpu_isolated()
{
	echo +cpuset >"$groups/cgroup.subtree_control"
	echo 1 >"$groups/weft-isolated/cpuset.cpus"
	echo isolated >"$groups/weft-isolated/cpuset.cpus.partition"
	"$selftests/consumer.sh" elsewhere
}

check_ktap "completions beside a real-time poller" beside_poller
mkdir "$groups"
mount -t cgroup2 cgroup2 "$groups"
mkdir "$groups/weft-isolated"
check_ktap "completions for an isolated CPU" with_cpu_isolated
rmdir "$groups/weft-isolated"
umount "$groups"

pair_up weft weft
run_program timed/neighbours
