#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A program that misuses its rings, doorbells or memory harms only its own QP.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
[ "$driver" = weft ] || skip_all "the rings are weft's own"
require prlimit rping setpriv

rping_as_user()
{
	local user=(prlimit --memlock=65536 setpriv --reuid 65534 --clear-groups)

	client_server 7174 "${user[@]}" rping -s -a "$ip_b" -C 3 -V -- \
		"${user[@]}" rping -c -a "$ip_b" -C 3 -V -v | expect 3 grep -c "^ping data"
}

pair_up weft weft
check "an ordinary user runs rping with 64 KiB of locked memory" rping_as_user
# Rings that come from the allowance give no kernel consumer's rights.
check_ktap "rings, from the allowance" prlimit --memlock=$((8 << 20)) \
	setpriv --bounding-set -ipc_lock "$programs/misuse/rings" 'stag-zero/*'
# smp.sh has the second CPU that these need, to write between a post and its check.
run_program rings '-racing/*'
run_programs -rings
