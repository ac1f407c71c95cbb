#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Wireshark's dissectors, which share nothing with weft, judge its traffic.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require rping tcpdump tshark

# Each round of rping is four Sends, a Read and a Write. These sizes need each
# length of padding, and the last needs several TCP segments.
sizes=(100 101 102 20003)
rounds=2
total=$((${#sizes[@]} * rounds))

capture()
{
	local size

	in_b tcpdump -i "$dev_b" -Z root -B 65536 -U --immediate-mode -w "$tmp/pcap" \
		"tcp or udp port 9" 2>"$tmp/tcpdump" &
	wait_for 60 grep -qs "listening on" "$tmp/tcpdump"
	for size in "${sizes[@]}"; do
		rping_pair "$ip_b" $((30000 + size)) $rounds "$size"
	done
	# Once this is in the file, so is everything before it.
	in_a bash -c "echo end-of-capture >/dev/udp/$ip_b/9"
	wait_for 60 grep -q end-of-capture "$tmp/pcap"
}

# rping's payload is no upper protocol, whatever their heuristics make of it.
decode()
{
	tshark -n -r "$tmp/pcap" -Y tcp -O iwarp_mpa,iwarp_ddp_rdmap,_ws.malformed \
		-o tcp.try_heuristic_first:TRUE -o tcp.reassemble_out_of_order:TRUE \
		--disable-protocol rpcordma,smb_direct >"$tmp/decoded"
}

count()
{
	grep -cE "$1" "$tmp/decoded" || true
}

# at_least NUMBER PATTERN
at_least()
{
	(($(count "$2") >= $1)) || fail "$(count "$2") of '$2', wanted $1 or more"
}

start_frames()
{
	expect ${#sizes[@]} count "Request frame header"
	expect ${#sizes[@]} count "Reply frame header"
	expect $((2 * ${#sizes[@]})) count "CRC flag: True"
}

good_crcs()
{
	at_least $((7 * total)) "ULPDU length:"
	expect "$(count "ULPDU length:")" count "Good CRC32"
}

well_formed()
{
	at_least $((7 * total)) "OpCode:"
	refused grep -iE -B 20 -m 3 "malformed|bad crc|expert info|OpCode: Terminate" "$tmp/decoded"
}

operations()
{
	at_least $((4 * total)) "OpCode: Send \("
	at_least $total "OpCode: Write \("
	at_least $total "OpCode: Read Request \("
	at_least $total "OpCode: Read Response \("
}

pair_up "$driver" "$driver"
shield_siw
check "rping is captured" capture
timeout=300 check "tshark reads the capture" decode
check "each connection starts with MPA, asking for CRCs" start_frames
check "every FPDU has a good CRC" good_crcs
check "nothing is malformed" well_formed
check "Sends, Writes and Reads are all seen" operations
