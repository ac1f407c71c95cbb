#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What weftctl doctor says about the model of a T3.
# guest: qemu
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/doctor.sh
source "$selftests/lib/doctor.sh"
# shellcheck source=selftests/lib/t3.sh
source "$selftests/lib/t3.sh"
require weftctl
t3_require

t3()
{
	finds t3 "$dev_a is a port of a Chelsio T3"
	link_set "$link_a" offload off
	healthy
	link_set "$link_a" offload auto
	modprobe weft_t3
	healthy
}

t3_pair_up a weft weft
check "a T3 without weft_t3" t3
