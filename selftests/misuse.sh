#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A program that misuses its rings, doorbells or memory harms only its own QP.
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
[ "$driver" = weft ] || skip_all "the rings are weft's own"

pair_up weft weft
for program in rings calls memory waiting; do
	timeout=600 check_ktap $program "$programs/misuse/$program"
done
