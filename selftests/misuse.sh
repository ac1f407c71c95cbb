#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A program that misuses its rings, doorbells or memory harms only its own QP.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
[ "$driver" = weft ] || skip_all "the rings are weft's own"

pair_up weft weft
# smp.sh has the second CPU that these need, to write between a post and its check.
run_program rings '-racing/*'
run_programs -rings
