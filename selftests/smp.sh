#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The cases of other tests that need two CPUs to race on.
# guest: smp checked
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
(($(nproc) > 1)) || skip_all "needs two CPUs"

check_ktap "consumer" "$selftests/consumer.sh" vectors
pair_up weft weft
run_program cm/races
run_program misuse/rings 'racing/*'
run_program misuse/memory 'deregister/*'
run_program verbs/ordering 'polled/*'
both_ways run_program verbs/atomics '*/race'
both_ways run_program verbs/completions resize/busy
both_ways run_program data/order 'pipeline/*'
