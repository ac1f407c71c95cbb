# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
# The Debian 13 root in which weft is built, and from which guests boot.

host_mirror()
{
	# shellcheck disable=SC2016 # These are apt's placeholders.
	apt-get indextargets --format '$(LABEL) $(REPO_URI)' |
		awk '$1 == "Debian" { print $2; exit }'
}

install_host_tools()
{
	apt-get update
	DEBIAN_FRONTEND=noninteractive apt-get install -y \
		--no-install-recommends mmdebstrap debian-archive-keyring
}

# bootstrap FOLDER OPTION...
bootstrap()
{
	local mirror=${WEFT_MIRROR:-$(host_mirror)}

	[ -n "$mirror" ] ||
		die "apt knows no Debian mirror; name one in WEFT_MIRROR"
	rm -rf "$1" "$1.new"
	"${wrapper[@]}" mmdebstrap --variant=apt "${@:2}" \
		--dpkgopt=force-unsafe-io \
		--aptopt='APT::Install-Recommends "false"' \
		--aptopt='Acquire::Retries "3"' \
		trixie "$1.new" "deb $mirror trixie main" \
		"deb $mirror trixie-backports main" "deb $mirror bookworm main"
	printf '#!/bin/sh\nexit 101\n' >"$1.new/usr/sbin/policy-rc.d"
	chmod +x "$1.new/usr/sbin/policy-rc.d"
	mv "$1.new" "$1"
}

# Downloads inside the root take the same way out as the host's.
refresh_apt()
{
	cp -L --remove-destination /etc/resolv.conf /etc/hosts "$root/etc/"
	apt-config dump | grep -i '^Acquire::https\?::Proxy ' \
		>"$root/etc/apt/apt.conf.d/proxy" || true
	in_root apt-get update
}

# packages_in LIST
packages_in()
{
	sed 's/#.*//' "$tree/scripts/vm/$1" | xargs
}

# install_packages LIST: the root keeps a copy of each list that it has.
install_packages()
{
	refresh_apt
	# shellcheck disable=SC2046 # One word per package.
	in_root apt-get install -y $(packages_in "$1")
	in_root apt-get clean
	install -D -m 644 "$tree/scripts/vm/$1" "$root/$1"
}

prepare_root()
{
	if [ ! -d "$root" ]; then
		command -v apt-get >/dev/null ||
			die "the guest is built with apt, on Debian 12 or 13"
		step "Installing mmdebstrap" install_host_tools
		step "Creating a Debian 13 root in $root" bootstrap "$root" --include=ca-certificates
	fi
	cmp -s "$tree/scripts/vm/packages" "$root/packages" ||
		step "Installing compilers, QEMU and RDMA programs in it" \
			install_packages packages
}

prepare_cross_tools()
{
	cmp -s "$tree/scripts/vm/platforms/cross-tools" "$root/platforms/cross-tools" ||
		step "Installing cross compilers and emulators" install_packages platforms/cross-tools
}

# Makes bootstrap and in_root run arm64 programs in qemu-user. The handler is
# registered only in a user namespace, which takes Linux 6.7 and the root's unshare.
emulate_arm64()
{
	local libraries=$root/usr/lib/x86_64-linux-gnu handler

	handler=$(cut -d: -f1-6 "$root/usr/share/qemu/binfmt.d/qemu-aarch64.conf")
	wrapper=("$libraries/ld-linux-x86-64.so.2" --library-path "$libraries"
		"$root/usr/bin/unshare" --map-users=all --map-groups=all --pid --fork --kill-child
		--mount-proc --load-interp="$handler:$root/usr/bin/qemu-aarch64:F")
}

# bootstrap_platform ARCHITECTURE
bootstrap_platform()
{
	local packages

	packages=$(packages_in platforms/packages)
	if [ "$1" = arm64 ]; then
		packages+=" $(packages_in platforms/packaging)"
		emulate_arm64
	fi
	bootstrap "$root/platforms/$1" --architectures="$1" --skip=check/qemu --include="$packages"
}

# prepare_platform ARCHITECTURE: a second root, within the first.
prepare_platform()
{
	prepare_cross_tools
	[ -d "$root/platforms/$1" ] ||
		step "Creating a Debian 13 root for $1" bootstrap_platform "$1"
}
