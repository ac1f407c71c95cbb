#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# libfabric's verbs provider: connected endpoints, and reliable datagrams by RxM.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require fi_pingpong

# pingpong PROVIDER ENDPOINT PORT SIZE: -c checks every message.
pingpong()
{
	local options=(-p "$1" -e "$2" -S "$4" -I 10 -c)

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
