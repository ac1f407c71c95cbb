# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
# Spreads the tests over guests, and adds up their results. Each test has a file
# in $out/results from the start, and fails unless that ends with its counts.

counts='^([0-9]+) passed, ([0-9]+) failed, ([0-9]+) skipped$'

# enqueue QUEUE LABEL TEST...: a ticket's name sorts it by how long its test took
# last time, so that the longest does not start last. An unknown one goes first.
enqueue()
{
	local name result seconds

	mkdir -p "$out/queues/$1" "$out/results" "$cache/durations"
	for name in "${@:3}"; do
		result=$2-${name//\//-}
		seconds=$(cat "$cache/durations/$result" 2>/dev/null) || true
		# Two hosts time a test differently, but have to take them in the same order.
		[[ $1 != @(server|client)* ]] || seconds=
		echo "$name" >"$out/queues/$1/$((199999 - ${seconds:-99999})):$result"
		: >"$out/results/$result"
	done
}

queued()
{
	compgen -G "$out/queues/$1/*" >/dev/null
}

# One write, so that two guests' results do not interleave.
show_result()
{
	printf '=== %s\n%s\n' "$1" "$(sed -E "s/$counts/# &/" "$out/results/$1")"
}

# test_guest GUEST KERNEL QUEUE [SET-UP]
test_guest()
{
	local result

	boot "$1" "$2" "${4:-:}; /src/scripts/vm/take-tests $3" | while read -r result; do
		if [ -f "$out/results/$result" ]; then
			show_result "$result"
			sed -n 's/^# .* took \([0-9]*\) s$/\1/p' "$out/results/$result" |
				tail -n 1 >"$cache/durations/$result"
		else
			echo "$result"
		fi
	done || echo "0 passed, 1 failed, 0 skipped" >"$out/results/guest-$1"
}

# empty_queue QUEUE KERNEL LANE: boots guests until it is empty.
empty_queue()
{
	local guest boots=0

	while queued "$1"; do
		guest=$1-$3.$((++boots))
		say "Booting Linux $(kernel_version "$2")"
		test_guest "$guest" "$2" "$1"
		compgen -G "$out/$guest/*.taken" >/dev/null || break
	done
}

# lane NUMBER KERNEL...: one guest at a time, with one CPU on a core of its own.
lane()
{
	local name cpus

	read -ra cpus < <(allowed_cpus)
	local -x HOST_CPU=${cpus[$1 % ${#cpus[@]}]} CPUS=${CPUS:-1}
	for name in "${@:2}"; do
		empty_queue "$name" "$name" "$1"
	done
}

allowed_cpus()
{
	sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status | tr , '\n' |
		while IFS=- read -r first last; do seq "$first" "${last:-$first}"; done | xargs
}

# run_lanes KERNEL...: JOBS guests run side by side. Tests spend much of their time
# waiting, so two guests share a core. Half of the lanes see to the other kernels,
# each starting with a different one, before they help with the first.
run_lanes()
{
	local jobs=${JOBS:-$(($(nproc) > 1 ? 4 : 2))} waiting=("$out/queues"/*/*) i

	(($# > 0)) || return 0
	((jobs <= ${#waiting[@]})) || jobs=${#waiting[@]}
	for ((i = 0; i < jobs; i++)); do
		if ((2 * i < jobs)); then
			lane $i "${@:i + 2}" "${@:2}" "$1" &
		else
			lane $i "$@" &
		fi
	done
	wait
}

# run_two_hosts SERVER_KERNEL CLIENT_KERNEL TEST...
run_two_hosts()
{
	local -A kernel_of=([server]=$1 [client]=$2)
	local role pair=

	(($# > 2)) || return 0
	say "Booting two guests joined by a cable"
	[ "$1" = "$2" ] || pair=-mixed
	for role in server client; do
		enqueue "$role$pair" "$(kernel_version "${kernel_of[$role]}")-$role$pair" "${@:3}"
		CPUS=${CPUS:-1} WEFT_ROLE=$role WEFT_NETDEV=eth0 \
			test_guest "$role$pair" "${kernel_of[$role]}" "$role$pair" "modprobe virtio_net" &
	done
	wait
}

# On the kernel that the documented figures come from.
run_counted()
{
	(($# > 0)) || return 0
	enqueue counted "$(kernel_version "$bench_kernel")" "$@"
	say "Booting guests that count instructions"
	(
		(($# == 1)) || ICOUNT=1 empty_queue counted "$bench_kernel" 1 &
		ICOUNT=1 empty_queue counted "$bench_kernel" 0
		wait
	)
}

# build_native WHAT TARGET...
build_native()
{
	step "Building $1" in_root flock /work/selftests.lock \
		make -s -j"$(nproc)" -C /src/selftests OUTPUT=/work/build/selftests "${@:2}"
}

# units_as RESULT TEST...: those in WEFT_PROGRAMS.
units_as()
{
	if [ -n "${CAPTURES:-}" ]; then
		cp -rLT "$CAPTURES" "$out/captures"
		local -x WEFT_CAPTURES=$root_out/captures
	fi
	in_root /src/selftests/run.sh "${@:2}" >"$out/results/$1" 2>&1 || true
	show_result "$1"
}

run_units()
{
	(($# > 0)) || return 0
	build_native "the unit tests" unit fuzzers
	WEFT_PROGRAMS=/work/build/selftests units_as unit "$@"
}

# The debug kernels are built for the tests, so they must lack nothing. The
# release depends on the checkout instead.
must_not_skip()
{
	[[ $1 == *-@(debug|uml)-* && $1 != *-uml-plain-* && $1 != *-release ]]
}

add_up()
{
	local passed=0 failed=0 skipped=0 file

	for file in "$out"/results/*; do
		if [[ $(tail -n 1 "$file") =~ $counts ]]; then
			passed=$((passed + BASH_REMATCH[1]))
			failed=$((failed + BASH_REMATCH[2]))
			skipped=$((skipped + BASH_REMATCH[3]))
			((BASH_REMATCH[2] == 0)) || echo "FAILED: ${file##*/}"
			if ((BASH_REMATCH[3] > 0)) && must_not_skip "${file##*/}"; then
				echo "FAILED: ${file##*/} skipped a case"
				failed=$((failed + 1))
			fi
		else
			show_result "${file##*/}"
			echo "FAILED: ${file##*/} did not finish"
			failed=$((failed + 1))
		fi
	done
	if ((failed > 0)); then
		rm -rf "$out"/*.stage "$work/last-failure"
		cp -r "$out" "$work/last-failure"
		echo "Results and consoles are kept in $work/last-failure"
	fi
	say "Finished"
	echo "$passed passed, $failed failed, $skipped skipped"
	((failed == 0 && passed > 0))
}

# guest_of TEST: what it needs, as CONTRIBUTING.md describes.
guest_of()
{
	sed -n 's/^# guest: //p' "$tree/selftests/${1%%@*}.sh"
}

# choose_kernels CHECKED_KERNEL: the tests run on $kernel. If that is User-Mode
# Linux, those that need QEMU run on 6.12, and those marked "checked" on this one.
# The checks slow an emulated kernel down about eightfold, so few are marked.
choose_kernels()
{
	kernel=$(kernel_name "${KERNEL:-uml}")
	qemu_kernel=$kernel checked_kernel=$kernel
	! is_uml "$kernel" || qemu_kernel=trixie checked_kernel=$1
}

# run_suite TESTS [STOCK_KERNEL...]
run_suite()
{
	local name guest on units=() hosts=() counted=() lanes=() kernels
	local -A tests=() smp=() releases=()

	for name in $1; do
		guest=native
		[[ $name == @(unit|fuzz)/* ]] || guest=$(guest_of "$name")
		case ${guest% stock} in
		native) units+=("$name") && continue ;;
		hosts) hosts+=("$name") on=$qemu_kernel ;;
		counted) counted+=("$name") on=$bench_kernel ;;
		uml) tests[$kernel]+=" $name" on=$kernel ;;
		smp) smp[$qemu_kernel]+=" $name" ;;
		"smp checked") smp[$checked_kernel]+=" $name" ;;
		"smp on "*) smp[$(kernel_name "${guest##* }")]+=" $name" ;;
		qemu) tests[$qemu_kernel]+=" $name" on=$qemu_kernel ;;
		"qemu checked") tests[$checked_kernel]+=" $name" ;;
		*) die "selftests/$name.sh lacks a line '# guest: uml', or qemu, smp, counted or hosts" ;;
		esac
		[ "${name##*/}" != release ] || releases[$on]=yes
		[[ $guest == *stock ]] || continue
		for on in "${@:2}"; do
			[[ "${tests[$on]:-} " == *" $name "* ]] || tests[$on]+=" $name"
		done
	done
	for name in "$kernel" "$checked_kernel" "$qemu_kernel" "${!tests[@]}"; do
		[[ ! -v "tests[$name]" || " ${lanes[*]} " == *" $name "* ]] || lanes+=("$name")
	done
	mapfile -t kernels < <(printf '%s\n' "${lanes[@]}" "${!smp[@]}" ${hosts:+"$qemu_kernel"} \
		${counted:+"$bench_kernel"} | grep . | sort -u)

	prepare "${kernels[@]}"
	mkdir -p "$out/results"
	run_units "${units[@]}"
	for name in "${kernels[@]}"; do
		build "$name"
		[ ! -v "releases[$name]" ] || prepare_release "$name"
	done
	for name in "${lanes[@]}"; do
		# shellcheck disable=SC2086 # One word per test.
		enqueue "$name" "$(kernel_version "$name")" ${tests[$name]}
	done
	# Two hosts spend most of their time waiting for each other.
	run_two_hosts "$qemu_kernel" "$qemu_kernel" "${hosts[@]}" &
	run_lanes "${lanes[@]}"
	wait
	# Two emulated CPUs that share a core mostly wait for each other.
	for name in "${!smp[@]}"; do
		# shellcheck disable=SC2086 # One word per test.
		enqueue "$name-smp" "$(kernel_version "$name")" ${smp[$name]}
		empty_queue "$name-smp" "$name" 0
	done
	run_counted "${counted[@]}"
}

list_tests()
{
	"$tree/selftests/run.sh" -l "$@"
}

run_tests()
{
	local names list

	export DEADLINE=${DEADLINE:-2400}
	choose_kernels trixie
	read -ra names <<<"${TESTS:-}"
	list=$(list_tests "${names[@]}") || exit
	if ((${#names[@]} > 0)); then
		run_suite "$list"
	else
		run_suite "$list $(list_tests hosts)" trixie bookworm trixie-backports
	fi
	add_up
}
