#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# weft against a scripted peer on plain TCP, which plays each RNIC that
# docs/interop.md lists. "interop.sh PROGRAM [FILTER]..." runs a part of it.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require ethtool tc

pair_up weft weft
# So that the peer gets the segments that a wire would carry.
in_a ethtool -K "$dev_a" tso off >/dev/null

run_part "$@"
run_programs
