#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# On a kernel whose spinlocks sleep, and whose softirqs can be preempted.
# guest: smp on rt
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
[[ $(uname -v) == *PREEMPT_RT* ]] || skip_all "this kernel is not PREEMPT_RT"

check_ktap "kernel consumers" "$selftests/consumer.sh"
pair_up weft weft
run_program timed/neighbours idle-job deregister
run_program misuse/memory 'deregister/*'
run_program closing/delivery
run_program data/order
