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

columns=${WEFT_BENCH_COLUMNS:-$(choose_rows "$column_table" '*' | xargs)}
ratios='siw/tcp weft/tcp weft-nocrc/tcp weft-mss/tcp weft/siw weft-nocrc/siw weft-roce/rxe'

# In that unit, COLUMN's CASES cost at most FRACTION of COLUMN's CASE, where =
# is the same case. siw runs without CRCs.
target_table='
instructions  weft        *-64K          1/3    siw   write-64K
instructions  weft        *-64K          8/5    tcp   =
instructions  weft        write-1M       8/5    tcp   =
instructions  weft-nocrc  *-64K          5/4    tcp   =
instructions  weft-nocrc  write-1M       6/5    tcp   =
instructions  weft-mss    *-64K          5/2    tcp   =
instructions  weft        *-4K           1/3    siw   =
instructions  weft        write-64       1/4    siw   =
instructions  weft        send-64        1/4    siw   =
instructions  weft        round-trip-64  9/10   siw   =
instructions  weft        write-4K-*qp   13/10  weft  write-4K
instructions  weft        write-64-*qp   13/10  weft  write-64
instructions  weft-roce   ud-*           1/1    rxe   =
instructions  weft-roce   mpi-1M         1/4    rxe   =
nanoseconds   weft-nocrc  [wr]*-64K      1/3    siw   =
nanoseconds   weft-nocrc  send-64        1/2    siw   =
nanoseconds   weft-nocrc  *              1/1    siw   =
nanoseconds   weft-nocrc  write-4K-*qp   13/10  weft-nocrc  write-4K
'

# cell HEADING CASE: a column's cost, or the ratio of two.
cell()
{
	local top=${cost[${1%/*} $2]:-} bottom=${cost[${1#*/} $2]:-} hundredths

	if [[ -z $top || -z $bottom ]]; then
		echo -
	elif [[ $1 != */* ]]; then
		echo "$top"
	else
		hundredths=$(((top * 100 + bottom / 2) / bottom))
		printf '%d.%02d\n' $((hundredths / 100)) $((hundredths % 100))
	fi
}

# print_row CASE HEADING...: without a case, the headings themselves.
print_row()
{
	local heading text

	printf '# %-18s' "$1"
	for heading in "${@:2}"; do
		text=$heading
		[ -z "$1" ] || text=$(cell "$heading" "$1")
		printf ' %*s' $((${#heading} < 9 ? 9 : ${#heading} + 1)) "$text"
	done
	echo
}

# print_table HEADING...
print_table()
{
	local name

	(($# > 0)) || return 0
	for name in '' $chosen $chosen_roce $chosen_programs; do
		print_row "$name" "$@"
	done
}

print_tables()
{
	local ratio known=()

	for ratio in $ratios; do
		[[ " $columns " != *" ${ratio%/*} "* || " $columns " != *" ${ratio#*/} "* ]] ||
			known+=("$ratio")
	done
	echo "# ${unit^} per message on Linux $(uname -r), $(nproc) CPU(s), median of three"
	# shellcheck disable=SC2086 # One word per column.
	print_table $columns
	print_table "${known[@]}"
	[ -z "${cost[weft connect]:-}" ] || [ "$unit" = instructions ] ||
		echo "# weft makes $((10 ** 9 / cost["weft connect"])) connections per second"
}

check_targets()
{
	local its_unit column glob fraction other reference name theirs

	while read -r its_unit column glob fraction other reference; do
		[ "$its_unit" = "$unit" ] || continue
		for name in $(choose_rows "$chosen"$'\n'"$chosen_roce"$'\n'"$chosen_programs" "$glob"); do
			theirs=${cost[$other ${reference/=/$name}]:-}
			[[ -z ${cost[$column $name]:-} || -z $theirs ]] ||
				check "$column $name costs at most $fraction of $other ${reference/=/$name}" \
					at_most "${cost[$column $name]}" "$fraction" "$theirs"
		done
	done <<<"$target_table"
}

read -ra globs <<<"${*:-${WEFT_BENCH_CASES:-*}}"
chosen=$(choose_rows "$case_table" "${globs[@]}")
if [ "${ICOUNT:-0}" = 1 ]; then
	unit=instructions chosen_programs='' chosen_roce=$(choose_rows "$roce_table" "${globs[@]}")
else
	# These spin or keep time, so their instructions would mean nothing.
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
print_tables
check_targets
