#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The verbs of kernel consumers, through the module in modules/consumer/.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"

module=$programs/modules/consumer/weft_consumer.ko
run=/sys/module/weft_consumer/parameters/run
[ -f "$module" ] || skip_all "weft_consumer.ko was not built: it needs kernel headers"

run_in_kernel()
{
	echo "$1 8 9 $ip_b" >$run 8<"/run/netns/$ns_a" 9<"/run/netns/$ns_b" ||
		fail "$(dmesg | tail -n 4)"
}

modprobe rdma_cm
insmod "$module"
defer rmmod weft_consumer
# The cases in cpus/ need two, and the tests that have them ask for each by name.
# Those in accept/ are about iw_cm, and slab/send needs a Send to complete early.
for type in weft weft_roce; do
	pair_up $type $type
	# Small enough that TCP often takes only a part of a message.
	in_a sysctl -qw net.ipv4.tcp_wmem="4096 4096 4096"
	for name in $(<$run); do
		[[ $name == cpus/* ]] && group=${name#*/} || group=
		[[ $group != "${1:-}" || $type/$name == weft_roce/@(accept/*|slab/send) ]] ||
			check "$type: $name" run_in_kernel "$name"
	done
	(($# == 0)) || break
done
