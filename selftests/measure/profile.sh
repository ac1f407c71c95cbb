#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# profile.sh [CASE [COLUMN]]: where one case of the benchmark spends its time,
# or with ICOUNT=1 its instructions. WEFT_BENCH_CASES and WEFT_BENCH_COLUMNS
# stand in for the arguments, and may name several.
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/bench.sh
source "$selftests/lib/bench.sh"
require perf

# profile MTU TEST OPTION...: for longer than the benchmark, so that starting up
# counts for little. The period is prime, lest it keep step with the messages.
profile()
{
	local longer

	[[ ${*:2} =~ -n\ ([0-9]+) ]]
	longer=("${@:2}" -n $((BASH_REMATCH[1] * 20)) -w 32)
	set_mtu "$1"
	start_server
	one_run "${@:2}" >/dev/null
	perf record -q -a -B -N --no-bpf-event -e cpu-clock -c "${WEFT_PROFILE_PERIOD:-99991}" -o "$tmp/perf" -- \
		nsenter --net="/run/netns/$ns_a" \
		weft-bench -p $port --timeout 0 "${longer[@]}" "$ip_b" >"$tmp/profile"
	cp /proc/kallsyms "$tmp"
	perf report -q -i "$tmp/perf" --kallsyms "$tmp/kallsyms" --stdio --sort symbol \
		--percent-limit 0.1 | awk 'NF { printf "%8s %s %s\n", $1, $2, $3 }' >>"$tmp/profile"
}

for column in ${2:-${WEFT_BENCH_COLUMNS:-weft}}; do
	set_up_column "$column"
	for name in ${1:-${WEFT_BENCH_CASES:-write-64K}}; do
		command=$(case_command "$name")
		: >"$tmp/profile"
		# shellcheck disable=SC2086 # Its words.
		timeout=1800 check "$column: $name" profile $command
		quote "# " "$tmp/profile"
	done
done
