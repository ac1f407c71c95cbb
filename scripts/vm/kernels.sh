# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
# The guests' kernels. Each is a folder /kernels/NAME in the root, holding
# "vmlinuz" and "release", with its modules and headers in the usual places.

# shellcheck disable=SC2034
bench_kernel=trixie-backports

# kernel_name VERSION|SUITE
kernel_name()
{
	case $1 in
	6.1 | bookworm) echo bookworm ;;
	6.12 | trixie) echo trixie ;;
	7.3 | backports | trixie-backports) echo trixie-backports ;;
	debug) echo debug ;;
	*) die "unknown KERNEL '$1': use 6.1 (bookworm), 6.12 (trixie), 7.3 (trixie-backports) or debug" ;;
	esac
}

# kernel_version NAME: such as 6.12.
kernel_version()
{
	sed -E 's/^([0-9]+\.[0-9]+).*/\1/' "$root/kernels/$1/release" | tr -d '\n'
	[ "$1" != debug ] || echo -debug
}

fetch_kernel()
{
	refresh_apt
	in_root /src/scripts/vm/fetch-kernel "$1"
}

prepare_debug_kernel()
{
	cat "$tree/scripts/vm/debug.config" "$tree/selftests/config" |
		cmp -s - "$root/kernels/debug/options" && return
	prepare_kernel trixie
	step "Building the debug kernel, which takes a while the first time" \
		in_root /src/scripts/vm/build-debug-kernel
}

prepare_kernel()
{
	[ "$1" != debug ] || prepare_debug_kernel
	[ -f "$root/kernels/$1/release" ] ||
		step "Fetching the kernel of Debian $1, and building siw for it" \
			fetch_kernel "$1"
	[ "$root/kernels/$1/initramfs" -nt "$tree/scripts/vm/make-initramfs" ] ||
		step "Making its initramfs" in_root /src/scripts/vm/make-initramfs "$1"
}
