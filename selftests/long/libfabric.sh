#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# libfabric's verbs provider: connected endpoints, reliable datagrams by RxM, and on
# weft_roce plain datagrams and CQ data.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require cc fi_info fi_pingpong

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
	client_server "$3" fi_pingpong "${options[@]}" -d "$link_b${domain:-}" -B "$3" -- \
		fi_pingpong "${options[@]}" -d "$link_a${domain:-}" -P "$3" "$ip_b" | tee "$tmp/report"
	grep -qE '^[^ ]+ +10 +=10 ' "$tmp/report"
}

datagrams()
{
	local gid

	gid=$(ipv4_gid "$link_a")
	expect "$gid" ipv4_gid "$link_b"
	domain=-dgram FI_VERBS_GID_IDX=$gid pingpong verbs dgram "$1" 900
}

offers_cq_data()
{
	in_a fi_info -v -p verbs -t FI_EP_MSG -d "$link_a" | grep "cq_data_size: 4"
}

port=47592
for type in weft weft_roce; do
	pair_up $type $type
	# RxM sends the first at once, the second in segments, and reads the third.
	for size in 61 40001 1048576; do
		check "$type: msg, $size bytes" carries $((10 * size)) pingpong verbs msg $((port++)) $size
		check "$type: rdm, $size bytes" carries $((10 * size)) \
			pingpong "verbs;ofi_rxm" rdm $((port++)) $size
	done
done
check "weft_roce: dgram" carries 9000 datagrams $port
check "weft_roce: msg endpoints offer CQ data" offers_cq_data
