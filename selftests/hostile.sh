#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# weft against a scripted peer that breaks the rules: see docs/security.md.
# "hostile.sh PROGRAM [FILTER]..." runs a part of it.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"

pair_up weft weft
run_part "$@"
run_program limits '-slow/*'
run_program hoarding '-slow/*'
run_programs -limits -hoarding
