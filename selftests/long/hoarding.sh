#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The kernel memory that slow consumers hold, on a kernel that adds none of its own.
# guest: smp on uml-plain
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"

pair_up weft weft
run_program hostile/hoarding 'slow*'
