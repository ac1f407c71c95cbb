#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# QPs without rdma_cm outlive their TCP connections.
# "reconnect.sh PROGRAM [FILTER]..." runs a part of it.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require tc

pair_up weft weft
run_part "$@"
run_programs
