#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# run.sh [-l] [NAME...]: run the tests on this machine, or with -l list them.
# A name is a test's (smoke, long/nfs) or a folder's (unit, long), or failing
# those the last part of a test's (nfs).
# Without one, all run but those in counted/, hosts/ and long/.
set -eu -o pipefail
shopt -s nullglob

cd "$(dirname "$0")"
# shellcheck source=selftests/lib/ktap.sh
source lib/ktap.sh

all_tests()
{
	local file

	for file in {unit,fuzz}/*.c *.sh {counted,hosts,long,t3,weftctl}/*.sh; do
		[[ $file =~ ^(bench|lib|profile|run|soak)\.sh$ ]] || echo "${file%.*}"
	done
}

select_tests()
{
	local name

	(($# > 0)) || all_tests | grep -vE '^(counted|hosts|long)/'
	for name; do
		all_tests | awk -F/ -v name="${name%.sh}" '
			$0 == name || $1 == name { print; found = 1 }
			$NF == name { by_last_part = by_last_part $0 "\n" }
			END {
				if (!found)
					printf "%s", by_last_part
				exit !found && !by_last_part
			}' ||
			fail "no test is named '$name'; there are: $(all_tests | xargs)" ||
			exit 2
	done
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
	local program=("./$1.sh") limit status=0

	[[ $1 != unit/* ]] || program=("${WEFT_PROGRAMS:-build}/$1")
	[[ $1 != fuzz/* ]] || program=(fuzz/run "${1#*/}")
	limit=$(($(time_limit "$1") * slowdown))
	SECONDS=0
	timeout --foreground -k 60 "$limit" "${program[@]}" </dev/null 2>&1 |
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

if [ "${1:-}" = -l ]; then
	select_tests "${@:2}" | awk '!seen[$0]++'
	exit
fi
names=$(select_tests "$@")
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
# shellcheck disable=SC2086 # One word per test.
run_tests $names | tee "$logs/all"
summarise "$logs/all"
