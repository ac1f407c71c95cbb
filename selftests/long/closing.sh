#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A thousand closes at random points. WEFT_SEED chooses others.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require tc

pair_up weft weft
both_ways run_program closing/random many
