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

bootstrap_root()
{
	local mirror=${WEFT_MIRROR:-$(host_mirror)}

	[ -n "$mirror" ] ||
		die "apt knows no Debian mirror; name one in WEFT_MIRROR"
	rm -rf "$root" "$root.new"
	mmdebstrap --variant=apt --include=ca-certificates \
		--dpkgopt=force-unsafe-io \
		--aptopt='APT::Install-Recommends "false"' \
		--aptopt='Acquire::Retries "3"' \
		trixie "$root.new" "deb $mirror trixie main" \
		"deb $mirror trixie-backports main" "deb $mirror bookworm main"
	printf '#!/bin/sh\nexit 101\n' >"$root.new/usr/sbin/policy-rc.d"
	chmod +x "$root.new/usr/sbin/policy-rc.d"
	mv "$root.new" "$root"
}

# Downloads inside the root take the same way out as the host's.
refresh_apt()
{
	cp -L --remove-destination /etc/resolv.conf /etc/hosts "$root/etc/"
	apt-config dump | grep -i '^Acquire::https\?::Proxy ' \
		>"$root/etc/apt/apt.conf.d/proxy" || true
	in_root apt-get update
}

install_packages()
{
	refresh_apt
	# shellcheck disable=SC2046 # One word per package.
	in_root apt-get install -y $(sed 's/#.*//' "$tree/scripts/vm/packages")
	in_root apt-get clean
	cp "$tree/scripts/vm/packages" "$root/packages"
}

prepare_root()
{
	if [ ! -d "$root" ]; then
		command -v apt-get >/dev/null ||
			die "the guest is built with apt, on Debian 12 or 13"
		step "Installing mmdebstrap" install_host_tools
		step "Creating a Debian 13 root in $root" bootstrap_root
	fi
	cmp -s "$tree/scripts/vm/packages" "$root/packages" ||
		step "Installing compilers, QEMU and RDMA programs in it" \
			install_packages
}
