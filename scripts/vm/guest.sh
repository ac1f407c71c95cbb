# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
# The steps from a checkout to a running guest, for run and weft-run.

# shellcheck source=scripts/vm/common.sh
source "${BASH_SOURCE[0]%/*}/common.sh"
# shellcheck source=scripts/vm/rootfs.sh
source "$tree/scripts/vm/rootfs.sh"
# shellcheck source=scripts/vm/kernels.sh
source "$tree/scripts/vm/kernels.sh"

out=

check_host()
{
	[ "$(uname -m)" = x86_64 ] || die "guests need an x86-64 host"
	[[ $cache == /* ]] || die "WEFT_CACHE must be an absolute path, not '$cache'"
}

become_root()
{
	local names=("${!WEFT_@}" KERNEL TESTS CPUS ICOUNT MEMORY DEADLINE JOBS CAPTURES
		CASES DRIVERS MINUTES SEED)

	((EUID != 0)) || return 0
	command -v sudo >/dev/null || die "building the guest needs root, and there is no sudo"
	exec sudo --preserve-env="$(IFS=, && echo "${names[*]}")" "$0" "$@"
}

# prepare KERNEL...: fetch what is missing, and make this run's folder, which
# is $out here and $root_out in the root.
prepare()
{
	local name

	mkdir -p "$work/runs"
	lock_cache
	prepare_root
	for name; do
		prepare_kernel "$name"
	done
	unlock_cache
	[ -z "$out" ] || return 0
	out=$(mktemp -d "$work/runs/XXXXXX")
	root_out=/work/runs/${out##*/}
	trap 'rm -rf "$out"' EXIT
}

build()
{
	step "Building $WEFT_PARTS for Linux $(kernel_version "$1")" \
		in_root /src/scripts/vm/build "$1" "$root_out/$1.stage"
}

# boot GUEST KERNEL [COMMAND]
boot()
{
	in_root /src/scripts/vm/boot "$root_out" "$@"
}
