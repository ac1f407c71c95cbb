#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Thousands of idle connections, on a clean path and on one with loss.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require tc

# Each case mostly waits, so they run side by side, each on a pair of its own.
if (($# > 0)); then
	pair_up weft weft
	timeout=1800 check_ktap "$1" "$programs/timed/idle" "$1"
	exit
fi
"$0" lossy >"$tmp/lossy" &
timeout=1800 check_ktap clean "$0" clean
wait $! || true
check_ktap lossy cat "$tmp/lossy"
