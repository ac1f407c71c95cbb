#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Sends, Writes, Reads and atomics between two machines, which may be of different
# architectures.
# guest: hosts
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/exchange.sh
source "$selftests/lib/exchange.sh"

host_up 2
check_exchange
