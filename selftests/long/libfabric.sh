#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# libfabric's verbs provider: connected endpoints, and reliable datagrams by RxM.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require cc fi_pingpong

# RxM crashes, on siw too, if it hears of a disconnect while the peer's last message
# is still in its CQ. So each end waits for a moment before it closes.
cc -shared -fPIC -o "$tmp/pause.so" -x c - <<END
#include <dlfcn.h>
#include <unistd.h>
#define PAUSE_BEFORE(name) int name(void *object) { \\
	sleep($slowdown); \\
	return ((int (*)(void *))dlsym(RTLD_NEXT, #name))(object); }
PAUSE_BEFORE(rdma_disconnect)
PAUSE_BEFORE(rdma_destroy_ep)
END

# pingpong PROVIDER ENDPOINT PORT SIZE: -c checks every message.
pingpong()
{
	local options=(-p "$1" -e "$2" -S "$4" -I 10 -c)

	[ "$2" != rdm ] || local -x LD_PRELOAD=$tmp/pause.so
	client_server "$3" fi_pingpong "${options[@]}" -d "$link_b" -B "$3" -- \
		fi_pingpong "${options[@]}" -d "$link_a" -P "$3" "$ip_b" | tee "$tmp/report"
	grep -qE '^[^ ]+ +10 +=10 ' "$tmp/report"
}

pair_up "$driver" "$driver"
port=47592
# RxM sends the first at once, the second in segments, and reads the third.
for size in 61 40001 1048576; do
	check "msg, $size bytes" pingpong verbs msg $((port++)) $size
	check "rdm, $size bytes" pingpong "verbs;ofi_rxm" rdm $((port++)) $size
done
