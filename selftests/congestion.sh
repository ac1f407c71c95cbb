#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# QPs without rdma_cm behind a switch's slow port, and before slow consumers.
# "congestion.sh PROGRAM [FILTER]..." runs a part of it.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require tc

export ns_switch=weft-$$-switch

# A queue in the sender's own host would hold TCP back, and drop nothing.
switch_cable_up()
{
	ip netns add "$ns_switch"
	ip -n "$ns_switch" -batch - <<-END
		link add switch up type bridge
		link add to-a up master switch type veth peer name $dev_a index $index_a netns $ns_a
		link add to-b up master switch type veth peer name $dev_b index $index_b netns $ns_b
	END
}

switch_cable_down()
{
	ip netns delete "$ns_switch"
}

cable=switch pair_up weft weft
run_part "$@"
run_programs
