# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
# Running cases and reporting them as KTAP. Part of lib.sh.

# Seconds allowed to a case. For one case: timeout=300 check NAME COMMAND...
timeout=120
# On a debug kernel, every limit on patience is this many times longer.
slowdown=${WEFT_SLOWDOWN:-1}
cases=0
failures=0
case_group=

# report ok|"not ok" NAME
report()
{
	cases=$((cases + 1))
	[ "$1" = ok ] || failures=$((failures + 1))
	echo "$1 $cases $2"
}

# skip NAME REASON
skip()
{
	report ok "$1 # SKIP $2"
}

# skip_all REASON: for use before the first case.
skip_all()
{
	trap - EXIT
	[ ! -v verdicts ] || rm -rf "$tmp"
	echo "1..0 # SKIP $1"
	exit 4
}

end_ktap()
{
	echo "1..$cases"
	exit $((failures > 0))
}

# fail MESSAGE: say why, and return failure.
fail()
{
	echo "$*" >&2
	return 1
}

# expect WANTED COMMAND...: it succeeds, and prints exactly that.
expect()
{
	local got

	got=$("${@:2}") || fail "${*:2}: status $?" || return
	[ "$got" = "$1" ] || fail "${*:2}: wanted '$1', got '$got'"
}

# refused COMMAND...: it runs, and fails. A plain "!" would escape errexit.
refused()
{
	local status=0

	"$@" || status=$?
	case $status in
	0) fail "wrongly succeeded: $*" ;;
	126 | 127) fail "could not be run: $*" ;;
	1) ;;
	# From grep, any other status means that it could not search.
	*) [ "$1" != grep ] || fail "status $status from: $*" ;;
	esac
}

# prints STATUS GLOB COMMAND...: it ends so, and its output and errors match.
prints()
{
	local got status=0

	got=$("${@:3}" 2>&1) || status=$?
	# shellcheck disable=SC2053 # It is a pattern.
	[[ $status == "$1" && $got == $2 ]] ||
		fail "${*:3}: wanted status $1 and '$2', got $status and '$got'"
}

# quote PREFIX FILE
quote()
{
	local line

	while IFS= read -r line || [ -n "$line" ]; do
		printf '%s%s\n' "$1" "$line"
	done <"$2"
}

kill_case()
{
	[ -z "$case_group" ] || kill -KILL -- "-$case_group" 2>/dev/null || true
	case_group=
}

# run_case COMMAND...: leaves its output in $tmp/output and its status in
# $verdict. It has a process group of its own, so that nothing outlives it.
run_case()
{
	local id=

	set -m
	{
		set +em
		trap - ERR
		(
			set -e
			trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: status $?" >&2' ERR
			"$@"
		)
		echo "$cases $?" >&"$verdicts"
	} >"$tmp/output" 2>&1 </dev/null &
	set +m
	case_group=$!
	disown
	# An earlier case may have answered just as it was killed.
	while [ "$id" != "$cases" ]; do
		read -r -t $((timeout * slowdown)) -u "$verdicts" id verdict && continue
		echo "# timed out after $((timeout * slowdown)) s"
		verdict=124
		break
	done
	kill_case
}

# check NAME COMMAND...: one case. COMMAND may be a function; it runs in a
# subshell under errexit, and its output is shown only if it fails.
check()
{
	run_case "${@:2}"
	if ((verdict == 0)); then
		report ok "$1"
	else
		quote "# " "$tmp/output"
		report "not ok" "$1"
	fi
}

# report_ktap NAME FILE STATUS: judge a program by its KTAP and its status.
report_ktap()
{
	local plan ran

	plan=$(sed -n 's/^1\.\.\([0-9]*\).*/\1/p' "$2")
	ran=$(grep -c '^ok ' "$2" || true)
	if (($3 == 4)) && [ "$plan" = "$ran" ]; then
		skip "$1" "see above"
	elif (($3 == 0 && ran > 0)) && [ "$plan" = "$ran" ]; then
		report ok "$1"
	else
		echo "# status $3, $ran ok of ${plan:-no} planned"
		report "not ok" "$1"
	fi
}

# check_ktap NAME COMMAND...: as check, for a command that prints KTAP itself.
# Its cases become subtests.
check_ktap()
{
	run_case "${@:2}"
	quote "  " "$tmp/output"
	report_ktap "$1" "$tmp/output" "$verdict"
}
