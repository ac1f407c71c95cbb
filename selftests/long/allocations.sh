#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Each allocation in a connection's life fails in turn.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
[ -d /sys/kernel/debug/failslab ] || skip_all "this kernel has no fault injection"

pair_up weft weft
timeout=1800 check_ktap "allocations" "$programs/long/allocations"
