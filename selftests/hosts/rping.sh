#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# rping between two machines.
# guest: hosts
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/hosts.sh
source "$selftests/lib/hosts.sh"
require rping

options=(-p 7174 -C 20 -S 30001 -V -v)

server()
{
	rping -s -a "$own_ip" "${options[@]}" >"$tmp/pings" &
	announce 7174
	wait $!
	expect 20 grep -c "ping data" "$tmp/pings"
}

client()
{
	await_peer
	rping -c -a "$peer_ip" "${options[@]}" >"$tmp/pings"
	expect 20 grep -c "ping data" "$tmp/pings"
}

host_up 0
timeout=300 check "rping as $WEFT_ROLE" "$WEFT_ROLE"
check "nothing is left behind" host_is_idle
