#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# run.sh [-l] [-a] [NAME...]: run the tests on this machine, or with -l list them.
# A name is a test's (smoke, long/nfs) or a folder's (unit, long), or failing
# those the last part of a test's (nfs).
# Without one, all run but those in counted/, hosts/, long/ and timed/.
#
# A test with dimensions runs as usual, and once for each other value in the file
# "dimensions"; with -a, in every combination. NAME@VALUE... is one of those runs,
# and NAME@ the usual one.
set -eu -o pipefail
shopt -s nullglob

cd "$(dirname "$0")"
# shellcheck source=selftests/lib/ktap.sh
source lib/ktap.sh

all_tests()
{
	local file

	for file in {unit,fuzz}/*.c *.sh */*.sh; do
		[[ $file =~ ^(lib|run)\.sh$|^(lib|measure|build)/ ]] || echo "${file%.*}"
	done
}

dimensions()
{
	grep '^WEFT_' dimensions
}

has_dimensions()
{
	grep -qsx '# dimensions: all' "$1.sh"
}

# runs_of TEST
runs_of()
{
	local runs=("$1") bases=("$1") values value

	has_dimensions "$1" || { echo "$1" && return; }
	while read -ra values; do
		for value in "${values[@]:2}"; do
			runs+=("${bases[@]/%/@$value}")
		done
		[ -z "$combine" ] || bases=("${runs[@]}")
	done < <(dimensions)
	printf '%s\n' "${runs[@]}"
}

# settings_of RUN: prints VARIABLE=VALUE for each value that it names.
settings_of()
{
	local parts value

	IFS=@ read -ra parts <<<"$1"
	for value in "${parts[@]:1}"; do
		has_dimensions "${parts[0]}" || fail "${parts[0]} has no dimensions" || return
		dimensions | awk -v value="$value" '
			{ for (i = 2; i <= NF; i++) if ($i == value) found = $1 }
			END { print found "=" value; exit !found }' ||
			fail "no dimension has the value '$value'; see selftests/dimensions" || return
	done
}

tests_named()
{
	all_tests | awk -F/ -v name="${1%.sh}" '
		$0 == name || $1 == name { print; found = 1 }
		$NF == name { by_last_part = by_last_part $0 "\n" }
		END {
			if (!found)
				printf "%s", by_last_part
			exit !found && !by_last_part
		}' || fail "no test is named '$1'; there are: $(all_tests | xargs)"
}

select_tests()
{
	local name tests test

	# shellcheck disable=SC2046 # One word per test.
	(($# > 0)) || set -- $(all_tests | grep -vE '^(counted|hosts|long|timed)/')
	for name; do
		tests=$(tests_named "${name%%@*}") || exit 2
		for test in $tests; do
			if [[ $name == *@ ]]; then
				echo "$test"
			elif [[ $name == *@* ]]; then
				settings_of "$test@${name#*@}" >/dev/null || exit 2
				echo "$test@${name#*@}"
			else
				runs_of "$test"
			fi
		done
	done | awk '!seen[$0]++'
}

# A folder's own settings file takes precedence.
time_limit()
{
	local file=${1%/*}/settings

	[[ $1 == */* && -f $file ]] || file=settings
	sed -n 's/^timeout=//p' "$file"
}

run_test()
{
	local program=("./${1%%@*}.sh") limit status=0

	[[ $1 != unit/* ]] || program=(${WEFT_EMULATOR:+"$WEFT_EMULATOR"} "${WEFT_PROGRAMS:-build}/$1")
	[[ $1 != fuzz/* ]] || program=(fuzz/run "${1#*/}")
	limit=$(($(time_limit "$1") * slowdown))
	SECONDS=0
	# shellcheck disable=SC2046 # One word per variable.
	timeout --foreground -k 60 "$limit" env $(settings_of "$1") "${program[@]}" </dev/null 2>&1 |
		tee "$logs/test" | quote "  " /dev/stdin || status=$?
	((status != 124)) || echo "# timed out"
	echo "# $1 took $SECONDS s"
	report_ktap "$1" "$logs/test" $status
}

run_tests()
{
	local name

	echo "KTAP version 1"
	echo "1..$#"
	for name; do
		run_test "$name"
	done
}

# Counts leaves: a result that closes subtests counts only as a failure that
# none of them explains.
summarise()
{
	awk '/^ *(not )?ok [0-9]/ {
		depth = match($0, /[^ ]/)
		bad = $1 == "not"
		explained = 0
		for (i = depth + 1; i <= last; i++) {
			explained += failed_at[i]
			failed_at[i] = 0
		}
		if (bad && !explained)
			failed++
		else if (!bad && depth >= last)
			good[index($0, "# SKIP") > 0]++
		failed_at[depth] += bad
		last = depth
	}
	END {
		printf "%d passed, %d failed, %d skipped\n", good[0], failed, good[1]
		exit failed > 0
	}' "$1"
}

list='' combine=''
while getopts al option; do
	case $option in
	a) combine=yes ;;
	l) list=yes ;;
	*) exit 2 ;;
	esac
done
names=$(select_tests "${@:OPTIND}")
[ -z "$list" ] || { echo "$names" && exit; }
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
# shellcheck disable=SC2086 # One word per test.
run_tests $names | tee "$logs/all"
summarise "$logs/all"
