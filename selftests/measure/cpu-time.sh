#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# cpu-time.sh [CASE...]: the processor time that a MiB costs in User-Mode Linux,
# and whether weft meets its targets. Arguments and settings are as for bench.sh.
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/bench.sh
source "$selftests/lib/bench.sh"
# shellcheck source=selftests/lib/bench-report.sh
source "$selftests/lib/bench-report.sh"

clock=/out/${WEFT_GUEST:-}/cpu-clock
[ -s "$clock" ] || skip_all "the host does not report this guest's CPU time"

unit=microseconds
columns=${WEFT_BENCH_COLUMNS:-tcp tcp-splice siw rxe weft weft-nocrc weft-mss}
ratios='tcp-splice/tcp siw/tcp rxe/tcp weft/tcp weft-nocrc/tcp weft-mss/tcp'

# As in lib/bench.sh. A slot is a MiB, so the depth decides what stays in the caches.
case_table='
write-1M-hot   1500  write  tcp-stream  -s 1M -d 1   -w 64
read-1M-hot    1500  read   tcp-stream  -s 1M -d 1   -w 64
send-1M-hot    1500  send   tcp-stream  -s 1M -d 1   -w 64
write-1M-cold  1500  write  tcp-stream  -s 1M -d 256 -w 256
read-1M-cold   1500  read   tcp-stream  -s 1M -d 256 -w 256
send-1M-cold   1500  send   tcp-stream  -s 1M -d 256 -w 256
'

target_table='
microseconds  weft      *-hot          9/10   tcp  =
microseconds  weft      *-cold         17/20  tcp  =
microseconds  weft-mss  write-1M-hot   23/20  tcp  =
microseconds  weft-mss  write-1M-cold  5/4    tcp  =
'

# measure MTU TEST OPTION...: the clock ticks in hundredths of a second, so a run
# has to last about a second.
measure()
{
	local messages=4096 nanoseconds

	[[ $column_driver != @(siw|rxe) ]] || messages=256
	set_mtu "$1"
	start_server
	nanoseconds=$(one_run "${@:2}" -n $messages --clock "$clock")
	echo $((nanoseconds / 1000)) >"$tmp/median"
}

# take_turn COLUMN: the host's other work only ever adds time, so the least counts.
take_turn()
{
	local names=$chosen name key

	[[ $1 == @(tcp|weft) ]] || names=$(choose_rows "$chosen" 'write-*')
	set_up_column "$1"
	# shellcheck disable=SC2086 # One word per case.
	measure_cases "$1" $names
	for name in $names; do
		key="$1 $name"
		((${least[$key]:-0} && ${least[$key]:-0} < ${cost[$key]:-0})) || least[$key]=${cost[$key]}
		cost[$key]=${least[$key]}
	done
}

read -ra globs <<<"${*:-${WEFT_BENCH_CASES:-*}}"
chosen=$(choose_rows "$case_table" "${globs[@]}")
[ -n "$chosen" ] || skip_all "no case matches; there are: $(choose_rows "$case_table" '*' | xargs)"

declare -A least
for ((round = 0; round < runs; round++)); do
	for column in $columns; do
		take_turn "$column"
	done
done
pair_down
echo "# Microseconds of CPU time per MiB on Linux $(uname -r), least of three"
print_tables "$chosen"
"$programs/measure/copy"
check_targets "$chosen"
