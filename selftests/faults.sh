#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Killed programs, removed links, bad networks and a reloaded module.
# guest: uml
# dimensions: all
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=selftests/lib/wires.sh
source "$selftests/lib/wires.sh"
require tc rmmod

# A slow end is no fault here.
patient_pair()
{
	pair_up "$driver" "$driver"
	link_set "$link_a" receive_wait_ms 60000
	link_set "$link_b" receive_wait_ms 60000
}

links_are_gone()
{
	[[ ! -e /sys/class/infiniband/$link_a && ! -e /sys/class/infiniband/$link_b ]]
}

forget_links()
{
	check "both links are gone" wait_for 5 links_are_gone
	link_b=
	[ -e "/run/netns/$ns_b" ] || ip netns add "$ns_b"
}

patient_pair
run_part "$@"
run_programs -faults
run_program faults '-last/*'
check "the module unloads" rmmod weft
forget_links
patient_pair
check_ktap "and works once reloaded" "$programs/faults/faults" healthy

for name in last/{netdev,namespace}/{busy,stopped}; do
	[ -n "$link_b" ] || patient_pair
	check_ktap "${name#*/}" "$programs/faults/faults" "$name"
	forget_links
done
