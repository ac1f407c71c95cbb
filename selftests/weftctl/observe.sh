#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Counters, tracepoints, the log, top and probe, against known traffic.
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require perf rping weftctl

traced()
{
	local event

	perf script -i "$tmp/perf.data" -F event,trace >"$tmp/trace"
	for event in 'cm: .*connected: connecting -> awaiting the MPA reply' \
		'request: .* opcode=0 .* length=70001' 'completion: .* status=0 length=3000' \
		'frame_sent: .* opcode=3 ' 'frame_received: .* opcode=2 ' 'receive_wait: ' \
		'terminate: .* sent layer=2 type=0 code=2' 'terminate: .* received layer=0' \
		"failure: .* peer=$ip_b:.* while established: bad CRC"; do
		grep -q "weft:weft_$event" "$tmp/trace" || fail "no weft_$event"
	done
}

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
timeout=300 check_ktap "counters" perf record -q -a -N -B --no-bpf-event -e 'weft:*' \
	-o "$tmp/perf.data" -- "$programs/peer/observed" 'counters/*'
check "perf has recorded each tracepoint" traced
check_ktap "the scripted peers" "$programs/peer/observed" '-counters/*'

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
