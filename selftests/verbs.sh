#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The result and the misuse of each verb, from user space.
# "verbs.sh PROGRAM [FILTER]..." runs a part of it.
# guest: uml
# dimensions: all
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require tc

pair_up "$driver" "$driver"
# So that a long message cannot disappear into TCP all at once.
[ "$WEFT_PATH" != clean ] || in_a sysctl -qw net.ipv4.tcp_wmem="4096 65536 65536"

run_part "$@"
run_programs -limits -ordering
# smp.sh has the second CPU that these need.
run_program ordering '-polled/*'
run_program limits '-slow/*'
