# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Paths and helpers shared by the guest scripts.

tree=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
cache=${WEFT_CACHE:-/var/cache/weft}
root=$cache/root

# Each checkout builds apart from the others, and outside its own files.
work_folder()
{
	echo "$cache/work/$(printf %s "$tree" | sha256sum | cut -c1-12)"
}

work=$(work_folder)
# A command that in_root and bootstrap put before their own, to set up namespaces.
wrapper=()

is_uml()
{
	[[ $1 == uml* ]]
}

# kernel_arch KERNEL: what Kbuild has to be told, since it takes the host's otherwise.
kernel_arch()
{
	case $1 in
	uml*) echo um ;;
	arm64*) echo arm64 ;;
	*) echo x86 ;;
	esac
}

# userland_of KERNEL: the Debian architecture of its guests' programs.
userland_of()
{
	case $1 in
	arm64*) echo arm64 ;;
	i386) echo i386 ;;
	*) echo amd64 ;;
	esac
}

# guest_root KERNEL: where those programs are, within the root.
guest_root()
{
	[ "$(userland_of "$1")" = amd64 ] || echo "/platforms/$(userland_of "$1")"
}

# use_kernel KERNEL: tells Kbuild how to build modules for it.
use_kernel()
{
	ARCH=$(kernel_arch "$1")
	export ARCH
	[ "$ARCH" != arm64 ] || export CROSS_COMPILE=aarch64-linux-gnu-
}

say()
{
	printf '[%3ds] %s\n' "$SECONDS" "$*" >&2
}

die()
{
	printf 'weft: %s\n' "$*" >&2
	exit 1
}

# step TEXT COMMAND...: announce a step, and show its output only if it fails.
step()
{
	local log status

	say "$1"
	log=$(mktemp)
	# Not under "if" or "||", which would turn errexit off inside COMMAND.
	set +e
	(
		set -e
		"${@:2}"
	) >"$log" 2>&1
	status=$?
	set -e
	[ $status = 0 ] || tail -n 80 "$log" >&2
	rm -f "$log"
	[ $status = 0 ] || die "failed: $1"
}

# One run at a time may change the root.
lock_cache()
{
	exec 9>"$cache/lock"
	flock -n 9 || { say "Waiting for another run to prepare $root" && flock 9; }
}

unlock_cache()
{
	exec 9>&-
}

# source_files TREE PATTERN: the project's files with such a name. A tarball has
# no git to ask.
source_files()
{
	find "$1" -mindepth 1 -type d \( -name .git -o -name build \) -prune -o \
		-type f -name "$2" -printf '%P\n' | sort
}

# in_root COMMAND...: run natively in the guest's root, with the checkout at
# /src and the build folder at /work. The mounts go away with the command.
in_root()
{
	# shellcheck disable=SC2016 # The inner shell expands them.
	"${wrapper[@]}" unshare --mount --propagation private sh -ec '
		root=$1 tree=$2 work=$3
		shift 3
		mkdir -p "$root/src" "$root/work" "$root/export" "$work"
		mount --bind -o ro "$root" "$root/export"
		mount --bind -o ro "$tree" "$root/src"
		mount --bind "$work" "$root/work"
		mount --rbind /dev "$root/dev"
		mount -t proc proc "$root/proc"
		exec chroot "$root" env -u MAKEFLAGS -u MAKELEVEL -u TMPDIR \
			-u CC -u CFLAGS -u CPPFLAGS -u LDFLAGS -u CROSS_COMPILE \
			-u KDIR -u DESTDIR -u PREFIX LC_ALL=C.UTF-8 \
			PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@"
	' sh "$root" "$tree" "$work" "$@"
}
