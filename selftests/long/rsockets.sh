#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# librdmacm's sockets, through its own programs.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require rcopy rstream

# The server runs until it is killed.
copies()
{
	head -c 5000001 /dev/urandom >"$tmp/original"
	in_b rcopy -p 7427 &
	wait_listen b 7427
	in_a rcopy "$tmp/original" "$ip_b:$tmp/copy" -p 7427
	cmp "$tmp/original" "$tmp/copy"
}

# streams ADDRESS PORT SIZE COUNT [OPTION...]: the result is printed only if
# every byte matched. A client that polls takes a hang-up right behind the last
# bytes for an error, so only the server does.
streams()
{
	local options=(-p "$2" -S "$3" -C "$4" -I 3 -T verify "${@:5}")

	client_server "$2" rstream -b "$1" "${options[@]}" -- \
		rstream -s "$1" "${options[@]/async/blocking}" | tee "$tmp/report"
	grep -q '^custom ' "$tmp/report"
	grep -q '^custom ' "$tmp/server"
}

pair_up "$driver" "$driver"
check "rcopy copies a file" copies
check "rstream: many inline messages" streams "$ip_b" 7471 13 1000
check "rstream: blocking" streams "$ip_b" 7472 4099 100 -T blocking
check "rstream: with rpoll" streams "$ip_b" 7473 65537 10 -T async
check "rstream: larger than its buffers, over IPv6" streams "$ip6_b" 7474 1000003 2
