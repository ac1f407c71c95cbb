#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The result and the misuse of each verb, from user space.
# "verbs.sh PROGRAM [FILTER]..." runs a part of it.
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require tc

# verbs PROGRAM [FILTER]...
verbs()
{
	timeout=900 check_ktap "$1" "$programs/verbs/$1" "${@:2}"
}

pair_up "$driver" "$driver"
# So that a long message cannot disappear into TCP all at once.
in_a sysctl -qw net.ipv4.tcp_wmem="4096 65536 65536"

if (($# > 0)); then
	verbs "$@"
	exit
fi
for program in access atomics completions errors extended immediate regions srq windows; do
	verbs $program
done
verbs limits '-slow/*'
