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

# kernel_name VERSION|SUITE
kernel_name()
{
	case $1 in
	6.1 | bookworm) echo bookworm ;;
	6.12 | trixie) echo trixie ;;
	7.3 | backports | trixie-backports) echo trixie-backports ;;
	rt | debug | uml | uml-plain) echo "$1" ;;
	*) die "unknown KERNEL '$1': use uml, uml-plain, 6.1 (bookworm), 6.12 (trixie), 7.3 (trixie-backports), rt or debug" ;;
	esac
}

is_uml()
{
	[[ $1 == uml* ]]
}

# kernel_arch KERNEL: what Kbuild has to be told, since it takes the host's otherwise.
kernel_arch()
{
	is_uml "$1" && echo ARCH=um || echo ARCH=x86
}

# kernel_version NAME: such as 6.12, or 7.3-uml.
kernel_version()
{
	sed -E 's/^([0-9]+\.[0-9]+).*/\1/' "$root/kernels/$1/release" | tr -d '\n'
	[[ ! -v "recipes[$1]" && $1 != rt ]] || echo "-$1"
}

fetch_kernel()
{
	refresh_apt
	in_root /src/scripts/vm/fetch-kernel "$1"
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

prepare_kernel()
{
	[ ! -v "recipes[$1]" ] || build_kernel "$1"
	[ -f "$root/kernels/$1/release" ] ||
		step "Fetching Debian's kernel '$1', and building siw for it" \
			fetch_kernel "$1"
	is_uml "$1" || [ "$root/kernels/$1/initramfs" -nt "$tree/scripts/vm/make-initramfs" ] ||
		step "Making its initramfs" in_root /src/scripts/vm/make-initramfs "$1"
}
