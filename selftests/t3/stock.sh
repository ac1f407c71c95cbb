#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# weft_t3 beside the kernel's own cxgb3, with no adapter.
# guest: qemu stock
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require modinfo rping
modinfo weft_t3 >/dev/null 2>&1 || skip_all "weft_t3 is not installed"

loads()
{
	modprobe weft_t3
	[ -e /sys/module/cxgb3/holders/weft_t3 ]
	# The model drives no PCI device.
	[ -d /sys/bus/pci/drivers/cxgb3 ]
}

counts_nothing()
{
	expect 0 sort -u /sys/class/infiniband/{"$link_a","$link_b"}/ports/1/hw_counters/{offloaded,fallback_*}
}

stands_alone()
{
	[[ $(modinfo -F depends weft) != *@(cxgb3|weft_t3)* ]]
}

check "weft needs neither weft_t3 nor cxgb3" stands_alone
check "weft_t3 loads" loads
pair_up weft weft
check "rping over other netdevs" rping_pair "$ip_b" 7174 2 100
check "they count no fallback" counts_nothing
check "weft_t3 unloads" rmmod weft_t3 cxgb3
