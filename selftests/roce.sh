#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What only "type weft_roce" has: UD, multicast, UC and ib_cm's datagrams.
# "roce.sh PROGRAM [FILTER]..." runs a part of it.
# guest: uml
export WEFT_DRIVER=weft_roce
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require tc weftctl

# unfit NETDEV CAUSE
unfit()
{
	refused in_a rdma link add "unfit$$" type weft_roce netdev "$1"
	dmesg | tail -n 5 | grep "weft: $1 .*$2"
}

refusals()
{
	ip -n "$ns_a" link add vlan9 link "$dev_a" type vlan id 9
	unfit lo "not Ethernet"
	unfit vlan9 "its parent"
	unfit "$dev_a" "already has the link"
	refused in_a rdma link add "unfit$$" type weft netdev "$dev_a"
	ip -n "$ns_a" link delete vlan9
}

pair_up weft_roce weft_roce
run_part "$@"
check "netdevs that cannot have a link" refusals
run_programs
