#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# rping, the byte checks and NVMe-oF through the model of a T3, in both roles,
# against weft on a socket and against siw.
# guest: qemu
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/nvme.sh
source "$selftests/lib/nvme.sh"
# shellcheck source=selftests/lib/t3.sh
source "$selftests/lib/t3.sh"
require rping tc
have_driver siw || skip_all "this kernel has no siw"
nvme_require rdma
t3_require
modprobe weft_t3

# See data.sh. IPv6 is not offloaded.
left_out=('-*/empty-sges' -read/scattered -read/page-edge '-*/one-sided-crc' '-*/ipv6')

# counter NAME: that of the T3's link.
counter()
{
	local link=link_$t3_end

	echo "$(<"/sys/class/infiniband/${!link}/ports/1/hw_counters/$1")"
}

# For storage.sh: the port's own statistics leave out what is offloaded.
carried()
{
	if [ "$1" = "$t3_end" ]; then
		t3_count tx_bytes
	else
		t3_count rx_bytes
	fi
}

# Every byte that the link has moved, and every connection, was the model's.
all_went_through()
{
	(($(counter sent_bytes) >= $1 && $(counter received_bytes) >= $1))
	(($(t3_count tx_bytes) >= $(counter sent_bytes)))
	(($(t3_count rx_bytes) >= $(counter received_bytes)))
	expect $(($(counter connects) + $(counter accepts))) counter offloaded
}

for peer in weft siw; do
	for end in a b; do
		drivers=(weft "$peer")
		[ $end = a ] || drivers=("$peer" weft)
		at_home=ab t3_pair_up $end "${drivers[@]}"
		shield_siw

		check "$pair_name: rping" rping_pair "$ip_b" 7174 5 4001
		# 16 MiB through the model, behind siw's delay, takes 25 s on a busy host.
		WEFT_SLOWDOWN=$((3 * slowdown)) timeout=600 check_ktap "$pair_name: data" "$programs/data/data" "${left_out[@]}"
		nvme_cases "$pair_name" rdma
		check "$pair_name: the host disconnects" nvme_down
		check "$pair_name: the model carried all of it" all_went_through $((8 << 20))
	done
done
