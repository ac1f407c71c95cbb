#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The tracepoints, as perf records them for known traffic.
# guest: qemu
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require perf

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

datagrams_traced()
{
	driver=weft_roce perf record -q -a -N -B --no-bpf-event -e 'weft:weft_datagram_*' \
		-o "$tmp/perf.data" -- "$programs/roce/ud" drops
	perf script -i "$tmp/perf.data" -F event,trace >"$tmp/trace"
	grep "weft_datagram_sent: .* peer=::ffff:$ip_b .* length=10 error=0" "$tmp/trace"
	grep "weft_datagram_received: .* peer=::ffff:$ip_a .* outcome=dropped_qkey" "$tmp/trace"
}

pair_up weft weft
timeout=300 check_ktap "counters" perf record -q -a -N -B --no-bpf-event -e 'weft:*' \
	-o "$tmp/perf.data" -- "$programs/weftctl/observed" 'counters/*'
check "perf has recorded each tracepoint" traced
pair_up weft_roce weft_roce
check "perf records datagrams" datagrams_traced
