# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
# The guests' kernels. Each is a folder /kernels/NAME in the root, holding
# "vmlinuz" and "release", with its modules and headers in the usual places.

# shellcheck disable=SC2034
bench_kernel=trixie-backports

# The kernels that are built here: the Debian suite whose source each is built
# from, its architecture, and its files in options/.
declare -A recipes=(
	[debug]="trixie x86 common checks qemu"
	[uml]="trixie-backports um common checks uml uml-checks"
	[uml-plain]="trixie-backports um common uml"
)

# Debian's kernels that are not named for their suites: the suite and the flavour.
declare -A flavours=(
	[rt]="trixie-backports rt-amd64"
	[cloud]="trixie cloud-amd64"
	[arm64]="trixie arm64"
	[arm64-16k]="trixie arm64-16k"
)

# kernel_name VERSION|SUITE
kernel_name()
{
	case $1 in
	6.1 | bookworm) echo bookworm ;;
	6.12 | trixie) echo trixie ;;
	7.3 | backports | trixie-backports) echo trixie-backports ;;
	rt | debug | uml | uml-plain | cloud | arm64 | arm64-16k | i386) echo "$1" ;;
	*) die "unknown KERNEL '$1': use uml, uml-plain, 6.1 (bookworm), 6.12 (trixie), 7.3 (trixie-backports), rt, debug, cloud, arm64, arm64-16k or i386" ;;
	esac
}

# kernel_version NAME: such as 6.12, or 7.3-uml.
kernel_version()
{
	sed -E 's/^([0-9]+\.[0-9]+).*/\1/' "$root/kernels/$1/release" | tr -d '\n'
	[[ $1 == @(bookworm|trixie*) ]] || echo "-$1"
}

fetch_kernel()
{
	refresh_apt
	# shellcheck disable=SC2086 # Two words.
	in_root /src/scripts/vm/fetch-kernel "$1" ${flavours[$1]:-$1 amd64}
}

build_kernel()
{
	local dest=$root/kernels/$1 suite arch files

	read -r suite arch files <<<"${recipes[$1]}"
	mkdir -p "$dest"
	# shellcheck disable=SC2086 # One word per file.
	(cd "$tree/scripts/vm/options" && grep -h ^CONFIG $files "$tree/selftests/config") \
		>"$dest/options.new"
	! cmp -s "$dest/options.new" "$dest/options" || return 0
	prepare_kernel "$suite"
	step "Building the kernel '$1', which takes a while the first time" \
		in_root /src/scripts/vm/build-kernel "$1" "$suite" "$arch"
}

# share_kernel KERNEL NAME: the same kernel under another name, for other programs.
share_kernel()
{
	prepare_kernel "$1"
	mkdir -p "$root/kernels/$2"
	ln -sf "../$1"/{release,source,vmlinuz} "$root/kernels/$2"
}

# link_modules KERNEL: into its platform's root.
link_modules()
{
	local modules

	modules=usr/lib/modules/$(<"$root/kernels/$1/release")
	[ -d "$root$(guest_root "$1")/$modules" ] ||
		(cd "$root" && cp -al --parents "$modules" ".$(guest_root "$1")")
}

prepare_kernel()
{
	[ ! -v "recipes[$1]" ] || build_kernel "$1"
	[ -z "$(guest_root "$1")" ] || prepare_platform "$(userland_of "$1")"
	[ "$1" != i386 ] || share_kernel trixie i386
	[ -f "$root/kernels/$1/release" ] ||
		step "Fetching Debian's kernel '$1', and building siw for it" \
			fetch_kernel "$1"
	[ -z "$(guest_root "$1")" ] || link_modules "$1"
	is_uml "$1" || [ "$root/kernels/$1/initramfs" -nt "$tree/scripts/vm/make-initramfs" ] ||
		step "Making its initramfs" in_root /src/scripts/vm/make-initramfs "$1"
}
