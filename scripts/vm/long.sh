# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
# What "make test-long" runs beside the selftests, and in which order.

platforms=(arm64 arm64-16k i386 cloud)

run_install()
{
	prepare trixie trixie-backports
	say "Installing weft on two disks, and booting them"
	mkdir -p "$out/results"
	unshare --mount --propagation private "$tree/scripts/vm/install/test" "$out/install" \
		>"$out/results/install" 2>&1 || true
	show_result install
}

run_weft_run()
{
	prepare uml-plain
	say "Trying scripts/weft-run from a fresh clone"
	mkdir -p "$out/results"
	"$tree/scripts/vm/test-weft-run" >"$out/results/weft-run" 2>&1 || true
	show_result weft-run
}

# ASan cannot map its shadow memory under qemu-user.
run_big_endian()
{
	local programs=/work/build/platforms/s390x/selftests

	lock_cache
	prepare_cross_tools
	unlock_cache
	build_native "the unit tests for s390x" unit OUTPUT=$programs CC=s390x-linux-gnu-gcc \
		LDFLAGS=-static sanitize="-fsanitize=undefined -fsanitize-undefined-trap-on-error"
	WEFT_PROGRAMS=$programs WEFT_EMULATOR=qemu-s390x WEFT_SLOWDOWN=5 units_as s390x-unit unit
}

# With arm64's own compiler and debhelper. The guest with 4 KiB pages then gets the
# package's provider and tools, in place of the cross-built ones.
package_for_arm64()
{
	emulate_arm64
	root=$root/platforms/arm64 in_root env DEB_BUILD_OPTIONS="parallel=$(nproc)" \
		make -C /src deb O="$root_out/deb"
	dpkg-deb --extract "$out"/deb/weft_*_arm64.deb "$out/arm64.stage"
}

run_platforms()
{
	local name

	prepare "${platforms[@]}" trixie
	mkdir -p "$out/results"
	run_big_endian
	build trixie
	for name in "${platforms[@]}"; do
		build "$name"
		enqueue "$name" "$(kernel_version "$name")" smoke roce-smoke verbs data
	done
	step "Running make deb on arm64, in qemu-user" package_for_arm64
	JOBS=${JOBS:-$(nproc)} run_lanes "${platforms[@]}"
	WEFT_LARGEST_PAGE=16384 run_two_hosts arm64-16k trixie hosts/rping hosts/exchange
}

run_fuzzers()
{
	local name

	mkdir -p "$out/results"
	build_native "the fuzzers" fuzzers
	say "Fuzzing side by side for $minutes minutes"
	for name in $(list_tests fuzz); do
		in_root env WEFT_PROGRAMS=/work/build/selftests WEFT_FUZZ_SECONDS=$((minutes * 60)) \
			WEFT_SLOWDOWN="$minutes" nice /src/selftests/run.sh "$name" \
			>"$out/results/fuzz-${name#*/}" 2>&1 &
	done
	wait
	for name in "$out"/results/fuzz-*; do
		show_result "${name##*/}"
	done
}

# The soak is after races between CPUs, so it runs in QEMU.
run_soak()
{
	local result

	result=$(kernel_version "$checked_kernel")-soak
	say "Soaking for $minutes minutes"
	CPUS=${CPUS:-4} boot soak "$checked_kernel" "measure/soak.sh $minutes ${SEED:-1}" \
		>"$out/results/$result" 2>&1 && echo "1 passed, 0 failed, 0 skipped" >>"$out/results/$result"
	show_result "$result"
}

run_all_long_tests()
{
	local list
	local -x WEFT_COVERAGE=1

	prepare "$checked_kernel" trixie "$bench_kernel"
	# The suite goes first, since it is the likeliest to find a fault.
	list=$(list_tests -a && list_tests -a long timed hosts)
	run_suite "$list" trixie bookworm trixie-backports
	run_platforms
	run_weft_run
	# None of these depends on the host's speed, so they share it.
	(run_fuzzers) &
	run_soak &
	# shellcheck disable=SC2046 # One word per test.
	run_counted $(list_tests counted) &
	run_install
	"$tree/scripts/test-provider" >"$out/results/rdma-core" 2>&1 || true
	show_result rdma-core
	wait
	# Coverage is judged only when all the tests have had their part in it.
	if [[ $kernel == @(uml|debug) ]]; then
		in_root /src/scripts/vm/coverage "$root_out" >"$out/results/coverage"
		show_result coverage
	fi
}

run_long_tests()
{
	local name names list selftests=() stages=()

	export DEADLINE=${DEADLINE:-14400}
	choose_kernels debug
	read -ra names <<<"${TESTS:-}"
	for name in "${names[@]}"; do
		case $name in
		install | platforms | weft-run) stages+=("run_${name//-/_}") ;;
		*) selftests+=("$name") ;;
		esac
	done
	((${#names[@]} > 0)) || run_all_long_tests
	if ((${#selftests[@]} > 0)); then
		list=$(list_tests -a "${selftests[@]}") || exit
		run_suite "$list"
	fi
	for name in "${stages[@]}"; do
		"$name"
	done
	add_up
}
