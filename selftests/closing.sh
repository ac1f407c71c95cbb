#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What has completed reaches the peer, however its sender goes away.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require tc

pair_up weft weft
run_part "$@"
run_programs -random
both_ways run_program random few
