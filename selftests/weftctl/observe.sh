#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Counters, the log, top and probe, against known traffic.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require rping weftctl

# Before anything else has used up the log's allowance.
logs_a_refusal()
{
	in_a rping -c -a "$ip_b" -p 7999 -C 1 || true
	prints 0 "*$link_a: connection to $ip_b:7999 failed while connecting: nothing listens*" dmesg
}

top_is_watching()
{
	[ -s "$tmp/top" ]
}

# sum LINK KEY: over all of top's intervals.
sum()
{
	grep -o "\"link\":\"$1\"[^}]*" "$tmp/top" | grep -o "\"$2\":[0-9]*" |
		awk -F: '{ sum += $2 } END { print sum }'
}

sum_is()
{
	[ "$(sum "$1" "$2")" = "$3" ]
}

# In each round the server reads 1,000 bytes and writes them back. Four Sends of 16 go around that.
top_adds_up()
{
	weftctl -j top >"$tmp/top" &
	wait_for 20 top_is_watching
	rping_pair "$ip_b" 7174 5 1000
	wait_for 20 sum_is "$link_a" received_bytes $((5 * 1032))
	expect $((5 * 1032)) sum "$link_a" sent_bytes
	wait_for 20 sum_is "$link_b" connections 1
	prints 0 "LINK*TX B/s*$link_a * 0.0 *" weftctl top count 1
}

# probes PORT GLOB
probes()
{
	in_b rping -s -a "$ip_b" -p "$1" >/dev/null 2>&1 &
	wait_listen b "$1"
	prints 0 "$2" in_a weftctl -j probe "$ip_b" "$1"
}

pair_up weft weft
check "a failure is logged with its peer, stage and cause" logs_a_refusal
check "top adds up to the traffic" top_adds_up
run_program weftctl/observed

check "probe: weft" probes 7175 \
	'\[{"answer":"accepted","mpa_revision":2,"crc":"on","markers":"off","rtr":"read",*}\]'
link_set "$link_b" mpa_revision 1
link_set "$link_b" crc off
check "probe: weft at revision 1" probes 7176 '*"mpa_revision":1,"crc":"off",*'
check "probe: nobody" prints 1 "*port 7177: Connection refused" in_a weftctl probe "$ip_b" 7177
if have_driver siw; then
	pair_up weft siw
	check "probe: siw" probes 7178 '*"accepted","mpa_revision":2,"crc":"off",*'
else
	skip "probe: siw" "this kernel has no siw"
fi
