# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
# Spreads the tests over guests, and adds up their results. Each test has a file
# in $out/results from the start, and fails unless that ends with its counts.

counts='^([0-9]+) passed, ([0-9]+) failed, ([0-9]+) skipped$'

# enqueue QUEUE LABEL TEST...
enqueue()
{
	local name result

	mkdir -p "$out/queues/$1" "$out/results"
	for name in "${@:3}"; do
		result=$2-${name//\//-}
		echo "$name" >"$out/queues/$1/$result"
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
		else
			echo "$result"
		fi
	done || echo "0 passed, 1 failed, 0 skipped" >"$out/results/guest-$1"
}

# lane NUMBER KERNEL...: boot guests until those kernels' queues are empty.
lane()
{
	local name guest boots=0

	for name in "${@:2}"; do
		while queued "$name"; do
			guest=$name-$1.$((++boots))
			say "Booting Linux $(kernel_version "$name")"
			test_guest "$guest" "$name" "$name"
			compgen -G "$out/$guest/*.taken" >/dev/null || break
		done
	done
}

# run_lanes OTHER_KERNEL...: a test mostly keeps one core busy, so JOBS guests
# run side by side. The last sees to the other kernels before it helps out.
run_lanes()
{
	local jobs=${JOBS:-$(($(nproc) > 1 ? 2 : 1))} waiting=("$out/queues/$kernel"/*) i

	(($# > 0 || jobs <= ${#waiting[@]})) || jobs=${#waiting[@]}
	for ((i = 1; i < jobs; i++)); do
		lane $i "$kernel" &
	done
	lane $i "$@" "$kernel"
	wait
}

run_two_hosts()
{
	local role

	(($# > 0)) || return 0
	say "Booting two guests joined by a cable"
	for role in server client; do
		enqueue $role "$(kernel_version "$kernel")-$role" "$@"
		WEFT_ROLE=$role WEFT_NETDEV=eth0 \
			test_guest $role "$kernel" $role "modprobe virtio_net" &
	done
	wait
}

# On the kernel that the documented figures come from.
run_counted()
{
	(($# > 0)) || return 0
	build "$bench_kernel"
	enqueue counted "$(kernel_version "$bench_kernel")" "$@"
	say "Booting a guest that counts instructions"
	ICOUNT=1 test_guest counted "$bench_kernel" counted
}

# build_native WHAT TARGET...
build_native()
{
	step "Building $1" in_root flock /work/selftests.lock \
		make -s -j"$(nproc)" -C /src/selftests OUTPUT=/work/build/selftests "${@:2}"
}

run_units()
{
	(($# > 0)) || return 0
	build_native "the unit tests" unit fuzzers
	if [ -n "${CAPTURES:-}" ]; then
		cp -rL "$CAPTURES" "$out/captures"
		local -x WEFT_CAPTURES=$root_out/captures
	fi
	in_root env WEFT_PROGRAMS=/work/build/selftests /src/selftests/run.sh "$@" \
		>"$out/results/unit" 2>&1 || true
	show_result unit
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
			# That kernel is built for the tests, so it must lack nothing.
			if ((BASH_REMATCH[3] > 0)) && [[ ${file##*/} == *-debug-* ]]; then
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

# run_suite NAMES [SMOKE_KERNEL...]
run_suite()
{
	local list name units=() hosts=() counted=() tests=() others=() names

	read -ra names <<<"$1"
	list=$("$tree/selftests/run.sh" -l "${names[@]}") || exit
	for name in $list; do
		case $name in
		unit/* | fuzz/*) units+=("$name") ;;
		hosts/*) hosts+=("$name") ;;
		counted/*) counted+=("$name") ;;
		*) tests+=("$name") ;;
		esac
	done
	for name in "${@:2}"; do
		[ "$name" = "$kernel" ] || others+=("$name")
	done

	prepare "$kernel" "${others[@]}" ${counted:+"$bench_kernel"}
	enqueue "$kernel" "$(kernel_version "$kernel")" "${tests[@]}"
	run_units "${units[@]}"
	((${#tests[@]} + ${#hosts[@]} == 0)) || build "$kernel"
	for name in "${others[@]}"; do
		build "$name"
		enqueue "$name" "$(kernel_version "$name")" smoke gids t3/stock
	done
	run_lanes "${others[@]}"
	run_two_hosts "${hosts[@]}"
	run_counted "${counted[@]}"
}

run_tests()
{
	export DEADLINE=${DEADLINE:-2400}
	if [[ ${TESTS:-} == *[![:space:]]* ]]; then
		run_suite "$TESTS"
	else
		run_suite "$("$tree/selftests/run.sh" -l | xargs) hosts" \
			bookworm trixie trixie-backports
	fi
	add_up
}

run_install()
{
	say "Installing weft on two disks, and booting them"
	mkdir -p "$out/results"
	unshare --mount --propagation private "$tree/scripts/vm/install/test" "$out/install" \
		>"$out/results/install" 2>&1 || true
	show_result install
}

# Coverage is judged only when all the tests have had their part in it.
run_long_tests()
{
	local name names selftests=() install=

	export DEADLINE=${DEADLINE:-14400}
	kernel=$(kernel_name "${KERNEL:-debug}")
	read -ra names <<<"${TESTS:-$("$tree/selftests/run.sh" -l | xargs) long hosts counted install}"
	for name in "${names[@]}"; do
		case $name in
		install) install=yes ;;
		*) selftests+=("$name") ;;
		esac
	done
	[[ $install && ${#selftests[@]} == 0 ]] || run_suite "${selftests[*]}"
	if [ -n "$install" ]; then
		prepare trixie trixie-backports
		run_install
	fi
	if [ -z "${TESTS:-}" ]; then
		"$tree/scripts/test-provider" >"$out/results/rdma-core" 2>&1 || true
		show_result rdma-core
	fi
	if [[ -z ${TESTS:-} && $kernel == debug ]]; then
		in_root /src/scripts/vm/coverage "$root_out" >"$out/results/coverage"
		show_result coverage
	fi
	add_up
}

run_fuzzers()
{
	local name

	prepare
	mkdir "$out/results"
	build_native "the fuzzers" fuzzers
	say "Fuzzing side by side for $minutes minutes"
	for name in $("$tree/selftests/run.sh" -l fuzz); do
		in_root env WEFT_PROGRAMS=/work/build/selftests WEFT_FUZZ_SECONDS=$((minutes * 60)) \
			WEFT_SLOWDOWN="$minutes" /src/selftests/run.sh "$name" \
			>"$out/results/${name#*/}" 2>&1 &
	done
	wait
	for name in "$out"/results/*; do
		show_result "${name##*/}"
	done
	add_up
}
