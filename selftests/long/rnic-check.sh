#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# scripts/rnic-check, with weft and then siw standing in for the far RNIC.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require rping ib_read_bw weft-bench tc

# A guest has the tests installed, and the source tree at /src.
script=$selftests/../scripts/rnic-check
[ -x "$script" ] || script=/src/scripts/rnic-check
[ -x "$script" ] || skip_all "needs the source tree"

# reports STATUS OPTION...
reports()
{
	local status=0 before

	before=$(grep -r . "/sys/class/infiniband/$link_a/weft")
	in_a "$script" --shell "nsenter --net=/run/netns/$ns_b sh -c" "${@:2}" \
		"$link_a" "$ip_b" >"$tmp/report" 2>&1 || status=$?
	cat "$tmp/report"
	expect "$1" echo $status
	expect "$before" grep -r . "/sys/class/infiniband/$link_a/weft"
}

says()
{
	grep -qF -- "$1" "$tmp/report" || fail "the report lacks '$1'"
}

all_pass()
{
	reports 0
	expect 13 grep -c '| pass | pass |$' "$tmp/report"
	says "device $link_b"
}

bad_arguments()
{
	reports 2 --setting crc=perhaps
	says "refuses crc=perhaps"
	reports 2 --tool ping
	says "ping is unknown"
	reports 2 --shell false
	says "cannot run commands"
}

# siw refuses markers.
other_setting_fails()
{
	reports 0 --tool rping --setting markers=on
	says "| as set | rping | pass | pass |"
	says "| markers=on | rping | FAIL | FAIL |"
	says "failed while awaiting the MPA reply"
}

own_setting_fails()
{
	link_set "$link_a" markers on
	reports 1 --tool rping --setting markers=off
	says "2 of 2 runs failed"
	says "| markers=off | rping | pass | pass |"
}

pair_up weft weft
shield_perftest
timeout=600 check "every run passes against weft" all_pass
quote "# " "$tmp/report"
check "bad arguments are refused" bad_arguments
if have_driver siw; then
	pair_up weft siw
	shield_siw
	timeout=300 check "a setting that the peer refuses is reported" other_setting_fails
	timeout=300 check "a failure with the link's own settings is the status" own_setting_fails
else
	skip "with siw" "this kernel has no siw"
fi
