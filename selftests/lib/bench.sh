# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034,SC2154
# The benchmark's cases and columns, and how one figure is measured. With
# ICOUNT=1 the guest's clock counts instructions, at both ends and in the kernel
# too. Otherwise the figures are nanoseconds.
require weft-bench

# NAME, MTU, the RDMA test, the TCP test or -, and weft-bench's options. Those
# behind a + are for weft alone, whose batches take that long to settle.
case_table='
write-1M            1500  write      tcp-stream     -s 1M   -n 48 -w 16
write-256K          1500  write      tcp-stream     -s 256K -n 96 -w 32
write-64K           1500  write      tcp-stream     -s 64K  -n 320
read-64K            1500  read       tcp-stream     -s 64K  -n 320
send-64K            1500  send       tcp-stream     -s 64K  -n 320
write-16K           1500  write      tcp-stream     -s 16K  -n 640
write-4K            1500  write      tcp-stream     -s 4K   -n 1000
read-4K             1500  read       tcp-stream     -s 4K   -n 1000
write-1K            1500  write      tcp-stream     -s 1K   -n 2000
write-64            1500  write      tcp-stream     -s 64   -n 2000
send-64             1500  send       tcp-stream     -s 64   -n 2000
round-trip-64       1500  round-trip tcp-round-trip -s 64   -n 500
round-trip-64-p99   1500  round-trip tcp-round-trip -s 64   -n 300 --percentile
read-64-alone       1500  read       tcp-round-trip -s 64   -n 500 -d 1
write-64K-mtu9000   9000  write      tcp-stream     -s 64K  -n 320
read-64K-mtu9000    9000  read       tcp-stream     -s 64K  -n 320
write-64K-mtu65535  65535 write      tcp-stream     -s 64K  -n 320
read-64K-mtu65535   65535 read       tcp-stream     -s 64K  -n 320
write-4K-16qp       1500  write      tcp-stream     -s 4K   -n 128 -w 64 -c 16 + -n 512 -w 1024
write-4K-256qp      1500  write      tcp-stream     -s 4K   -n 32 -w 32 -c 256 + -n 128 -w 512
write-64-256qp      1500  write      tcp-stream     -s 64   -n 64 -w 32 -c 256 + -n 256 -w 1024
connect             1500  connect    -              -n 40
'

# NAME, the driver or tcp, and the links' settings.
column_table='
tcp         tcp
tcp-splice  tcp
siw         siw
rxe         rxe
weft        weft
weft-nocrc  weft crc=off
weft-mss    weft frames=mss
weft-roce   weft_roce
'

port=7474
runs=3
declare -A cost

# row TABLE NAME: the rest of that row.
row()
{
	local name rest

	while read -r name rest; do
		[ "$name" != "$2" ] || { echo "$rest" && return; }
	done <<<"$1"
	fail "there is no '$2', only: $(awk '{ print $1 }' <<<"$1" | xargs)"
}

# choose_rows TABLE GLOB...
choose_rows()
{
	local name glob

	while read -r name _; do
		for glob in "${@:2}"; do
			# shellcheck disable=SC2053 # It is a glob.
			[[ -z $name || $name != $glob ]] || { echo "$name" && break; }
		done
	done <<<"$1"
}

# set_up_column COLUMN: sets $column_name and $column_driver.
set_up_column()
{
	local settings setting

	column_name=$1
	settings=$(row "$column_table" "$1")
	read -r column_driver settings <<<"$settings"
	if [ "$column_driver" = tcp ]; then
		net_up
	else
		have_driver "$column_driver" || fail "this kernel has no $column_driver"
		pair_up "$column_driver" "$column_driver"
	fi
	for setting in $settings; do
		link_set "$link_a" "${setting%%=*}" "${setting#*=}"
		link_set "$link_b" "${setting%%=*}" "${setting#*=}"
	done
}

# case_command CASE: its MTU, test and options in this column, if it has any.
case_command()
{
	local words mtu test tcp_test options

	words=$(row "$case_table" "$1")
	read -r mtu test tcp_test options <<<"$words"
	[ "$column_driver" != tcp ] || test=$tcp_test
	[ "$column_name" != tcp-splice ] || test=${test/stream/splice}
	[[ $column_driver == weft* ]] || options=${options%+*}
	[ "$test" = - ] || echo "$mtu $test ${options/+/}"
}

set_mtu()
{
	ip -n "$ns_a" link set "$dev_a" mtu "$1"
	ip -n "$ns_b" link set "$dev_b" mtu "$1"
}

start_server()
{
	in_b weft-bench --server -p "$port" "$ip_b" &
	wait_listen b "$port"
}

# one_run TEST OPTION...: prints its cost. While the guest waits for the host's
# files its clock leaps ahead, so weft-bench's own timeout would misfire.
one_run()
{
	local result figure=ns_per_message

	[[ $* != *--percentile* ]] || figure=p99_ns
	result=$(in_a weft-bench -p "$port" --timeout 0 "$@" "$ip_b") || return
	[[ $result == *" device=${link_a:-tcp} "* && $result =~ $figure=([0-9]+) ]] ||
		fail "unexpected result: $result" || return
	echo "${BASH_REMATCH[1]}"
}

# median COMMAND...: of what it prints, left in $tmp/median.
median()
{
	local figures=()

	while ((${#figures[@]} < runs)); do
		figures+=("$("$@")")
	done
	printf '%s\n' "${figures[@]}" | sort -n | sed -n "$((runs / 2 + 1))p" >"$tmp/median"
}

# A stream of 1 MiB messages, on the same link, that lasts as long as the case.
start_bulk_stream()
{
	local port=$((port + 10)) test=write

	[ "$column_driver" != tcp ] || test=tcp-stream
	start_server
	in_a weft-bench -p "$port" --timeout 0 "$test" -s 1M -d 4 -n 1G -w 0 "$ip_b" &
	sleep 0.2
}

# measure MTU TEST OPTION...: a percentile is taken beside a bulk stream.
measure()
{
	set_mtu "$1"
	start_server
	[[ $* != *--percentile* ]] || start_bulk_stream
	median one_run "${@:2}"
}

# record COLUMN CASE COMMAND...: a test case, whose median goes into $cost.
record()
{
	: >"$tmp/median"
	timeout=1800 check "$1: $2" "${@:3}"
	cost[$1 $2]=$(<"$tmp/median")
}

# measure_cases COLUMN CASE...
measure_cases()
{
	local name command
	local -A measured

	for name in "${@:2}"; do
		command=$(case_command "$name")
		[ -n "$command" ] || continue
		# Several cases have one TCP counterpart, and so share its figure.
		# shellcheck disable=SC2086 # Its words.
		[ -n "${measured[$command]:-}" ] || record "$1" "$name" measure $command
		: "${measured[$command]:=${cost[$1 $name]}}"
		cost[$1 $name]=${measured[$command]}
	done
}

# at_most COST FRACTION REFERENCE
at_most()
{
	(($1 * ${2#*/} <= $3 * ${2%/*})) || fail "$1 is more than $2 of $3"
}
