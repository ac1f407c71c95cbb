# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
# Prints the benchmark's figures, which are in $cost, and checks its targets.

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

# print_table CASES HEADING...
print_table()
{
	local name

	(($# > 1)) || return 0
	for name in '' $1; do
		print_row "$name" "${@:2}"
	done
}

# print_tables CASES: the $columns, and the $ratios between those.
print_tables()
{
	local ratio known=()

	for ratio in $ratios; do
		[[ " $columns " != *" ${ratio%/*} "* || " $columns " != *" ${ratio#*/} "* ]] ||
			known+=("$ratio")
	done
	# shellcheck disable=SC2086 # One word per column.
	print_table "$1" $columns
	print_table "$1" "${known[@]}"
}

# check_targets CASES: against the rows of $target_table that are in $unit.
check_targets()
{
	local its_unit column glob fraction other reference name theirs

	while read -r its_unit column glob fraction other reference; do
		[ "$its_unit" = "$unit" ] || continue
		for name in $(choose_rows "$1" "$glob"); do
			theirs=${cost[$other ${reference/=/$name}]:-}
			[[ -z ${cost[$column $name]:-} || -z $theirs ]] ||
				check "$column $name costs at most $fraction of $other ${reference/=/$name}" \
					at_most "${cost[$column $name]}" "$fraction" "$theirs"
		done
	done <<<"$target_table"
}
