#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# weft beside what else a host has: namespaces, BPF, cgroups and tracers.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require setpriv unshare weftctl

# in_new_namespace COMMAND...: with a sysfs of its own, as a container has.
in_new_namespace()
{
	unshare --net --mount sh -ec 'mount -t sysfs sysfs /sys; exec "$@"' - "$@"
}

# Older cores leave the settings out of other namespaces.
settings_elsewhere()
{
	local file=/sys/class/infiniband/$link_a/weft/peer_timeout_ms round

	for ((round = 1; round <= 6; round++)); do
		link_set "$link_a" peer_timeout_ms "3000$round"
		in_new_namespace test -e "$file" || continue
		expect "3000$round" in_new_namespace setpriv --reuid 65534 cat "$file"
	done
	if in_new_namespace weftctl set "$link_a" peer_timeout_ms 30000; then
		expect 30000 link_get "$link_a" peer_timeout_ms
	else
		expect 30006 link_get "$link_a" peer_timeout_ms
	fi
}

pair_up weft weft
run_part "$@"
check "a link's settings, from other namespaces" settings_elsewhere
run_programs
WEFT_CONNECT=modify_qp run_program cgroups
