#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The last release's provider and weftctl with today's module, today's with its
# module, and the configuration files that its users have stored.
# hosts/release.sh has the two modules face each other.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=selftests/lib/release.sh
source "$selftests/lib/release.sh"
require rping weftctl

old_weftctl=$release/usr/bin/weftctl

# Between them, these use each ring, each doorbell and each command of the ABI.
programs_work()
{
	check "$1: rping" rping_pair "$ip_b" 7174 3 4001
	for WEFT_CONNECT in rdma_cm modify_qp; do
		echo "# $1, with $WEFT_CONNECT"
		run_program data/data '*/scattered' '*/srq'
		run_program verbs/extended
		run_program verbs/srq 'resize/*' limit
		run_program verbs/completions 'resize/*'
	done
}

# Later releases may add settings, and change none.
shows_the_same()
{
	local name

	for name in $("$old_weftctl" -j show "$link_a" | grep -oP '"\K\w+(?=":)'); do
		[[ $name == @(link|netdev) ]] ||
			expect "$("$old_weftctl" get "$link_a" "$name")" weftctl get "$link_a" "$name"
	done
	expect "$("$old_weftctl" show "$link_a")" weftctl show "$link_a"
}

# tool_works WEFTCTL
tool_works()
{
	"$1" set "$link_a" crc off rtr send,write
	expect off link_get "$link_a" crc
	expect write,send "$1" get "$link_a" rtr
	"$1" set "$link_a" crc on rtr read,write
	prints 0 "LINK*TX B/s*$link_a *" "$1" top count 1
	prints 0 "No problem found." in_a "$1" doctor
	in_b rping -s -a "$ip_b" -p 7175 >/dev/null 2>&1 &
	wait_listen b 7175
	prints 0 '*"answer":"accepted"*' in_a "$1" -j probe "$ip_b" 7175
}

# Every setting that format 1 was released with, and none at its default.
stored=(crc=off markers=on frames=large extensions=off offload=off mpa_revision=1 rtr=send
	assumed_reads=3 immediate=last setup_timeout_ms=700 peer_timeout_ms=0
	receive_wait_ms=5 rendezvous_port=4800 congestion=reno)

format_1()
{
	printf '%s\n' "# a comment" "[stored$$]" "netdev = spare0 ; another" "" "${stored[@]/=/ = }"
}

# loads WEFTCTL FILTER: the file means the same however it was saved.
loads()
{
	local setting

	format_1 | eval "$2" >"$tmp/weft.conf"
	in_a "$1" apply file "$tmp/weft.conf"
	for setting in "${stored[@]}"; do
		expect "${setting#*=}" link_get "stored$$" "${setting%=*}"
	done
	rdma link delete "stored$$"
}

# The release's names for what a script can read are all still there.
names()
{
	(cd "/sys/class/infiniband/$link_a" && grep -r . weft && ls ports/1/hw_counters)
	mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing
	(cd /sys/kernel/tracing/events/weft && grep -oP 'field:[^;]*?\K\w+(?=(\[.*\])?;)' -- */format)
}

keeps_names()
{
	names >"$tmp/names"
	grep -q ^weft_cm/ "$tmp/released-names"
	refused grep -vxFf "$tmp/names" "$tmp/released-names"
}

use_released_module
pair_up weft weft
names >"$tmp/released-names"
programs_work "today's provider, $released's module"
check "today's weftctl, $released's module" tool_works weftctl
pair_down

unload_weft
use_released_provider
pair_up weft weft
check "settings, defaults, counters and tracepoints are as released" keeps_names
programs_work "$released's provider, today's module"
check "$released's weftctl, today's module" tool_works "$old_weftctl"
check "both tools show the same" shows_the_same
use_todays_provider

ip -n "$ns_a" link add spare0 type veth peer name spare1
check "format 1: $released loads it" loads "$old_weftctl" cat
check "format 1: as it is" loads weftctl cat
check "format 1: with CRLF and a BOM" loads weftctl "sed 's/\$/\r/; 1s/^/\xef\xbb\xbf/'"
check "format 1: in UTF-16" loads weftctl "iconv -t UTF-16"
