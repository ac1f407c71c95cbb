#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# bench.sh [CASE...]: the cost of a message on weft, siw, rxe and plain TCP, as
# the median of three runs, and whether weft meets its targets.
#
# A CASE is a glob, and WEFT_BENCH_CASES stands in for the arguments.
# WEFT_BENCH_COLUMNS picks the columns.
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/bench.sh
source "$selftests/lib/bench.sh"
# shellcheck source=selftests/lib/bench-programs.sh
source "$selftests/lib/bench-programs.sh"
# shellcheck source=selftests/lib/bench-roce.sh
source "$selftests/lib/bench-roce.sh"
# shellcheck source=selftests/lib/bench-report.sh
source "$selftests/lib/bench-report.sh"

columns=${WEFT_BENCH_COLUMNS:-tcp siw rxe weft weft-nocrc weft-mss weft-roce}
ratios='siw/tcp weft/tcp weft-nocrc/tcp weft-mss/tcp weft/siw weft-nocrc/siw weft-roce/rxe'

# In that unit, COLUMN's CASES cost at most FRACTION of COLUMN's CASE, where =
# is the same case. siw runs without CRCs.
target_table='
instructions  weft        *-64K          1/3    siw   write-64K
instructions  weft        *-64K          8/5    tcp   =
instructions  weft        write-1M       8/5    tcp   =
instructions  weft-nocrc  *-64K          5/4    tcp   =
instructions  weft-nocrc  write-1M       6/5    tcp   =
instructions  weft-mss    *-64K          8/5    tcp   =
instructions  weft        *-4K           1/3    siw   =
instructions  weft        write-64       1/4    siw   =
instructions  weft        send-64        1/4    siw   =
instructions  weft        round-trip-64  9/10   siw   =
instructions  weft        round-trip-64  11/10  tcp   =
instructions  weft-roce   round-trip-64  6/5    weft  =
instructions  weft        read-64-alone  4/5    tcp   =
instructions  weft        nvme-*-alone   11/10  tcp   =
instructions  weft        write-4K-*qp   13/10  weft  write-4K
instructions  weft        write-64-*qp   13/10  weft  write-64
instructions  weft-roce   ud-*           1/1    rxe   =
instructions  weft-roce   mpi-1M         1/4    rxe   =
nanoseconds   weft-nocrc  [wr]*-64K      1/3    siw   =
nanoseconds   weft-nocrc  send-64        1/2    siw   =
nanoseconds   weft-nocrc  *              1/1    siw   =
nanoseconds   weft-nocrc  write-4K-*qp   13/10  weft-nocrc  write-4K
'

read -ra globs <<<"${*:-${WEFT_BENCH_CASES:-*}}"
chosen=$(choose_rows "$case_table" "${globs[@]}")
if [ "${ICOUNT:-0}" = 1 ]; then
	unit=instructions chosen_roce=$(choose_rows "$roce_table" "${globs[@]}")
	# The others spin or keep time, so their instructions would mean nothing.
	chosen_programs=$(choose_rows "$(choose_rows "$program_table" '*-alone')" "${globs[@]}")
else
	unit=nanoseconds chosen_roce='' chosen_programs=$(choose_rows "$program_table" "${globs[@]}")
fi
[ -n "$chosen$chosen_roce$chosen_programs" ] ||
	skip_all "no case matches; there are: $(choose_rows "$case_table$roce_table$program_table" '*' | xargs)"

for column in $columns; do
	set_up_column "$column"
	# shellcheck disable=SC2086 # One word per case.
	measure_cases "$column" $chosen
	measure_roce "$column" "$chosen_roce"
	measure_programs "$column" "$chosen_programs"
done
pair_down
all=$(printf '%s\n' "$chosen" "$chosen_roce" "$chosen_programs")
echo "# ${unit^} per message on Linux $(uname -r), $(nproc) CPU(s), median of three"
print_tables "$all"
[ -z "${cost[weft connect]:-}" ] || [ "$unit" = instructions ] ||
	echo "# weft makes $((10 ** 9 / cost["weft connect"])) connections per second"
check_targets "$all"
