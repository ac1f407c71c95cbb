#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# bench.sh [CASE...]: the cost of a message on weft, siw and plain TCP, as the
# median of three runs. With ICOUNT=1 the guest's clock counts instructions, at
# both ends and in the kernel too. Otherwise the figures are nanoseconds.
#
# A CASE is a glob, and WEFT_BENCH_CASES stands in for the arguments.
# WEFT_BENCH_COLUMNS picks the columns.
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require weft-bench

# NAME, MTU, the RDMA test, the TCP test or -, and weft-bench's options.
case_table='
write-1M       1500 write      tcp-stream     -s 1M  -n 48 -w 16
write-64K      1500 write      tcp-stream     -s 64K -n 320
read-64K       1500 read       tcp-stream     -s 64K -n 320
send-64K       1500 send       tcp-stream     -s 64K -n 320
write-4K       1500 write      tcp-stream     -s 4K  -n 1000
read-4K        1500 read       tcp-stream     -s 4K  -n 1000
write-64       1500 write      tcp-stream     -s 64  -n 2000
send-64        1500 send       tcp-stream     -s 64  -n 2000
round-trip-64  1500 round-trip tcp-round-trip -s 64  -n 500
'

# NAME, the driver or tcp, and the links' settings.
column_table='
tcp         tcp
siw         siw
rxe         rxe
weft        weft
weft-nocrc  weft crc=off
'
columns=${WEFT_BENCH_COLUMNS:-tcp siw weft weft-nocrc}
ratios='siw/tcp weft/tcp weft-nocrc/tcp weft/siw'

# In instructions, COLUMN's CASE costs at most FRACTION of COLUMN's CASE.
target_table='
weft write-64K  1/3  siw write-64K
weft read-64K   1/3  siw write-64K
weft send-64K   1/3  siw write-64K
'

port=7474
declare -A cost

# row TABLE NAME: the rest of that row.
row()
{
	local name rest

	while read -r name rest; do
		[ "$name" != "$2" ] || { echo "$rest" && return; }
	done <<<"$1"
	fail "no row is named '$2'"
}

choose_cases()
{
	local name glob

	while read -r name _; do
		for glob; do
			# shellcheck disable=SC2053 # It is a glob.
			[[ -z $name || $name != $glob ]] || { echo "$name" && break; }
		done
	done <<<"$case_table"
}

# set_up_column DRIVER [SETTING=VALUE]...
set_up_column()
{
	local setting

	if [ "$1" = tcp ]; then
		net_up
	else
		pair_up "$1" "$1"
	fi
	for setting in "${@:2}"; do
		link_set "$link_a" "${setting%%=*}" "${setting#*=}"
		link_set "$link_b" "${setting%%=*}" "${setting#*=}"
	done
}

# one_run TEST OPTION...: prints its cost. While the guest waits for the host's
# files its clock leaps ahead, so weft-bench's own timeout would misfire.
one_run()
{
	local result

	result=$(in_a weft-bench -p $port --timeout 0 "$@" "$ip_b") || return
	[[ $result == *" device=${link_a:-tcp} "* && $result =~ ns_per_message=([0-9]+) ]] ||
		fail "unexpected result: $result" || return
	echo "${BASH_REMATCH[1]}"
}

# measure MTU TEST OPTION...: leaves the median in $tmp/median.
measure()
{
	local runs=()

	ip -n "$ns_a" link set "$dev_a" mtu "$1"
	ip -n "$ns_b" link set "$dev_b" mtu "$1"
	in_b weft-bench --server -p $port "$ip_b" &
	wait_listen b $port
	while ((${#runs[@]} < 3)); do
		runs+=("$(one_run "${@:2}")")
	done
	printf '%s\n' "${runs[@]}" | sort -n | sed -n 2p >"$tmp/median"
}

measure_column()
{
	local column=$1 set_up name mtu test tcp_test options command
	local -A measured

	set_up=$(row "$column_table" "$column")
	if [ "$set_up" != tcp ] && ! have_driver "${set_up%% *}"; then
		report "not ok" "$column: this kernel lacks the driver"
		return
	fi
	# shellcheck disable=SC2086 # A driver and its settings.
	set_up_column $set_up
	for name in $chosen; do
		read -r mtu test tcp_test options <<<"$(row "$case_table" "$name")"
		[ "$set_up" != tcp ] || test=$tcp_test
		[ "$test" != - ] || continue
		# Several cases have one TCP counterpart, and so share its figure.
		command="$mtu $test $options"
		if [ -z "${measured[$command]:-}" ]; then
			: >"$tmp/median"
			# shellcheck disable=SC2086 # Its words.
			timeout=600 check "$column: $name" measure $command
			measured[$command]=$(<"$tmp/median")
		fi
		cost[$column $name]=${measured[$command]}
	done
}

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

	printf '# %-14s' "$1"
	for heading in "${@:2}"; do
		text=$heading
		[ -z "$1" ] || text=$(cell "$heading" "$1")
		printf ' %*s' $((${#heading} < 9 ? 9 : ${#heading} + 1)) "$text"
	done
	echo
}

print_table()
{
	local unit=Nanoseconds headings ratio name

	read -ra headings <<<"$columns"
	for ratio in $ratios; do
		[[ " $columns " != *" ${ratio%/*} "* || " $columns " != *" ${ratio#*/} "* ]] ||
			headings+=("$ratio")
	done
	[ "${ICOUNT:-0}" = 0 ] || unit=Instructions
	echo "# $unit per message on Linux $(uname -r), median of three"
	for name in '' $chosen; do
		print_row "$name" "${headings[@]}"
	done
}

# at_most COST FRACTION REFERENCE
at_most()
{
	(($1 * ${2#*/} <= $3 * ${2%/*})) || fail "$1 is more than $2 of $3"
}

check_targets()
{
	local column name fraction other other_name ours theirs text

	while read -r column name fraction other other_name; do
		[ -n "$column" ] || continue
		ours=${cost[$column $name]:-} theirs=${cost[$other $other_name]:-}
		text="$column $name costs at most $fraction of $other $other_name"
		if [ "${ICOUNT:-0}" = 0 ]; then
			skip "$text" "needs ICOUNT=1"
		elif [[ -z $ours || -z $theirs ]]; then
			skip "$text" "not measured"
		else
			check "$text" at_most "$ours" "$fraction" "$theirs"
		fi
	done <<<"$target_table"
}

read -ra globs <<<"${*:-${WEFT_BENCH_CASES:-*}}"
chosen=$(choose_cases "${globs[@]}")
[ -n "$chosen" ] || fail "no case matches; there are: $(choose_cases '*' | xargs)"
for column in $columns; do
	measure_column "$column"
done
pair_down
print_table
check_targets
