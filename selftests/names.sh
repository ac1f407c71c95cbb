#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Which tests a name selects, and that the runner passes over nothing.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"

each_names_its_guest()
{
	local name

	for name in $("${list[@]}" && "${list[@]}" counted hosts long timed); do
		[[ $name == @(unit|fuzz)/* ]] ||
			grep -qE '^# guest: (uml|qemu|smp|counted|hosts)( stock| checked| on [a-z0-9.-]+)?$' "$selftests/${name%%@*}.sh" ||
			fail "$name has no line '# guest: ...'"
	done
}

# A folder has a test of its name that runs them all, or else a test names each.
each_program_is_run()
{
	local path name

	for path in "$programs"/*/*; do
		name=${path#"$programs"/}
		[[ -f $path && -x $path && $name != @(*.sh|unit/*|fuzz/*) ]] || continue
		# An MPI program is named behind its number of ranks.
		[[ $name != mpi/* ]] || name="[0-9] $(basename "${name%.*}")"
		grep -qsw run_programs "$selftests/${name%/*}.sh" ||
			grep -qw "$name" "$selftests"/*.sh "$selftests"/*/*.sh ||
			fail "no test runs $name"
	done
}

# In a subshell with its own dmesg, since a real line would fail the guest.
finds_splat()
{
	# shellcheck disable=SC2317 # kernel_log_is_clean calls it.
	dmesg() { echo "BUG: for the test"; }
	refused kernel_log_is_clean
}

list=("$selftests/run.sh" -l)
check "a whole name selects that test alone" expect nvme "${list[@]}" nvme
check "a last part selects a test in a folder" expect long/nfs "${list[@]}" nfs
check "a folder's name selects its tests" expect $'hosts/exchange\nhosts/release\nhosts/rping' "${list[@]}" hosts
check "an unknown name is refused" refused "${list[@]}" no-such-test
check "a test runs once for each other value of a dimension" \
	expect $'verbs\nverbs@weft_roce\nverbs@modify_qp\nverbs@rough' "${list[@]}" verbs
check "or only as usual" expect verbs "${list[@]}" verbs@
check "or in every combination" prints 0 "*verbs@modify_qp@rough*" "${list[@]}" -a verbs
check "an unknown value is refused" refused "${list[@]}" verbs@no-such-value
check "so is one for a test without dimensions" refused "${list[@]}" names@rough
check "a splat in the kernel log is found" finds_splat
check "each test names its guest" each_names_its_guest
check "each program is run by a test" each_program_is_run
check "refused does not pass on a missing command" prints 1 "*could not be run*" refused no-such-command
check "or on a missing file" prints 1 "*status 2*" refused grep . "$tmp/none"
