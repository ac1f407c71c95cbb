#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The kernel's NVMe-oF host and target. long/nvme.sh has more.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=selftests/lib/nvme.sh
source "$selftests/lib/nvme.sh"
nvme_require rdma

discovers()
{
	[[ $(nvme_fabrics discover rdma "$ip_b") == *"$nvme_nqn"* ]]
}

at_home=ab
pair_up "$driver" "$driver"
nvme_cases "$pair_name" rdma
check "discovery lists the subsystem" discovers
check "the host disconnects" nvme_down
