# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
# The last release, built from git history, for the tests that run beside it.
# It is installed under /kernels/KERNEL/releases/COMMIT in the root.

released=$(grep -v '^#' "$tree/selftests/released")

# build_release KERNEL
build_release()
{
	local scratch=$root_out/release-$1 dest=/kernels/$1/releases/$released

	mkdir "$out/release-$1"
	git -C "$tree" archive "$released" | tar -x -C "$out/release-$1"
	in_root make -s -j"$(nproc)" -C "$scratch" DESTDIR="$dest.new" ARCH="$(kernel_arch "$1")" \
		KDIR="/lib/modules/$(<"$root/kernels/$1/release")/build" \
		CXGB3="/kernels/$1/source/drivers/net/ethernet/chelsio/cxgb3" \
		KCFLAGS=-g0 CONFIG_DEBUG_INFO_BTF_MODULES= install-kmod install-lib install-tools
	mv -T "$root$dest.new" "$root$dest"
	rm -r "$out/release-$1"
}

# prepare_release KERNEL: a tarball or a shallow clone lacks the commit, and the
# tests then skip.
prepare_release()
{
	git -C "$tree" cat-file -e "$released^{commit}" 2>/dev/null || return 0
	lock_cache
	[ -d "$root/kernels/$1/releases/$released" ] ||
		step "Building release $released for Linux $(kernel_version "$1")" build_release "$1"
	unlock_cache
}
