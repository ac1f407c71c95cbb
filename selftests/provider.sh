#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The installed provider and libibverbs, over a stand-in for the kernel.
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"

check_ktap "the op table" "$programs/provider/ops"
check_ktap "the rings" "$programs/provider/rings"
check_ktap "changes to the library" "$programs/provider/upgrade"
