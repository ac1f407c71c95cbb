# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034,SC2154
# The last release, in place of today's module or provider. The guest runner
# builds it from git history, and installs it under WEFT_RELEASES.

released=$(grep -v '^#' "$selftests/released")
release=${WEFT_RELEASES:-}/$released
[ -d "$release" ] ||
	skip_all "release $released is not built: that takes make test, in a clone with its history"

provider=$(compgen -G "/usr/lib/*/libibverbs/libweft-rdmav34.so")

unload_weft()
{
	[ ! -d /sys/module/weft ] || wait_for 20 rmmod weft
}

use_released_module()
{
	unload_weft
	modinfo -F depends weft | tr , ' ' | xargs modprobe -a
	insmod "$release/lib/modules/$(uname -r)/updates/weft.ko"
}

use_released_provider()
{
	mount --bind "$release$provider" "$provider"
}

use_todays_provider()
{
	! mountpoint -q "$provider" || umount "$provider"
}

defer unload_weft
defer use_todays_provider
