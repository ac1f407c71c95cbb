# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034
# Sourced by every shell test. Cases are reported with check and check_ktap;
# the plan, the clean-up and a look at the kernel log follow when the test
# exits. A command that fails outside a case fails the test.
set -eEu -o pipefail

selftests=$(realpath "${BASH_SOURCE[0]%/*}")
# Where the programs built from DIR/NAME.c are, as DIR/NAME.
programs=$selftests
[ ! -d "$selftests/build" ] || programs=$selftests/build
programs=${WEFT_PROGRAMS:-$programs}

# This run's place in the file "dimensions".
while read -r name value _; do
	[[ $name != WEFT_* ]] || export "$name=${!name:-$value}"
done <"$selftests/dimensions"
unset name value
# The link type under test. Naming another driver shows whether a test is sound.
driver=$WEFT_DRIVER
# The folder of programs that belongs to this test.
suite=${0##*/}
suite=${suite%.sh}

# shellcheck source=selftests/lib/ktap.sh
source "$selftests/lib/ktap.sh"
# shellcheck source=selftests/lib/pair.sh
source "$selftests/lib/pair.sh"

# require PROGRAM...: skip the whole test unless all are installed.
require()
{
	local program

	for program; do
		command -v "$program" >/dev/null ||
			skip_all "$program is not installed"
	done
}

# have_driver DRIVER: whether links of that type can be added.
have_driver()
{
	modprobe -q "rdma-link-$1" || [ -d "/sys/module/$1" ]
}

# run_program [FOLDER/]PROGRAM [FILTER]...: one of this test's, or of another's.
run_program()
{
	local path=$1

	[[ $path == */* ]] || path=$suite/$1
	timeout=600 check_ktap "$1" "$programs/$path" "${@:2}"
}

# run_programs [-PROGRAM]...: all in this test's folder, but for those named.
# shellcheck disable=SC2120
run_programs()
{
	local path

	for path in "$programs/$suite"/*; do
		[[ $path == *.sh || " $* " == *" -${path##*/} "* ]] || run_program "${path##*/}"
	done
}

# run_part [PROGRAM [FILTER]...]: given the test's arguments, runs only that.
run_part()
{
	(($# > 0)) || return 0
	run_program "$@"
	exit
}

# both_ways COMMAND...: once for each way to connect.
both_ways()
{
	WEFT_CONNECT=rdma_cm "$@"
	WEFT_CONNECT=modify_qp "$@"
}

# defer COMMAND...: run it when the test exits, last in first out.
defer()
{
	deferred=("${*@Q}" "${deferred[@]}")
}

# nap SECONDS: sleep, without the cost of starting a process.
nap()
{
	read -r -t "$1" -u "$silence" || true
}

# wait_for SECONDS COMMAND...: poll until it succeeds.
wait_for()
{
	local deadline=$((SECONDS + $1 * slowdown))

	until "${@:2}"; do
		((SECONDS <= deadline)) || fail "after $1 s, still not: ${*:2}" || return
		nap 0.1
	done
}

# The log may have wrapped, in which case all that is left of it is ours.
kernel_log_is_clean()
{
	dmesg | awk -v mark="$log_mark" '
		index($0, mark) { n = 0; next }
		{ line[n++] = $0 }
		END { for (i = 0; i < n; i++) print line[i] }' >"$tmp/dmesg"
	grep -v '^#' "$selftests/lib/splats" >"$tmp/splats"
	refused grep -E -A 40 -f "$tmp/splats" "$tmp/dmesg"
}

finish()
{
	local status=$? command

	set +e
	trap - ERR
	((status == 0)) || report "not ok" "the test stopped with status $status"
	((cases > 0)) || report "not ok" "the test has no case"
	kill_case
	pair_down
	for command in "${deferred[@]}"; do
		eval "$command"
	done
	check "the kernel log is clean" kernel_log_is_clean
	((failures == 0)) || grep "failed while" "$tmp/dmesg" | tail -n 20 | quote "# " /dev/stdin
	rm -rf "$tmp"
	end_ktap
}

echo "KTAP version 1"
((EUID == 0)) || skip_all "needs root"
require ip nsenter ping rdma ss

deferred=()
tmp=$(mktemp -d)
mkfifo "$tmp/silence" "$tmp/verdicts"
exec {silence}<>"$tmp/silence" {verdicts}<>"$tmp/verdicts"
log_mark="weft selftest ${0##*/} ${tmp##*.}"
echo "<6>$log_mark" >/dev/kmsg
trap finish EXIT
trap 'exit 130' INT
trap 'exit 143' TERM
trap 'echo "# ${BASH_SOURCE[0]##*/}:$LINENO: status $? from: $BASH_COMMAND" >&2' ERR
