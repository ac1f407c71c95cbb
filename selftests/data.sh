#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Every byte of Sends, Writes and Reads: weft to weft with CRCs on and off, and
# with siw at either end.
# guest: uml
# dimensions: all
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require tc weft-bench

# Cases that siw can fail even against itself. It crashes on sending an empty SGE,
# reads into one SGE only, garbles a short Read response that crosses a page,
# and has no weft settings.
beyond_siw=('-*/empty-sges' -read/scattered -read/page-edge '-*/one-sided-crc')

# verbs TITLE PROGRAM [FILTER]...
verbs()
{
	timeout=600 check_ktap "$pair_name: $1" "$programs/data/$2" "${@:3}"
}

set_crc()
{
	link_set "$link_a" crc "$1"
	link_set "$link_b" crc "$1"
}

# bench ARGUMENT...: weft-bench checks its data too, over many more messages.
bench()
{
	check "$pair_name: weft-bench $*" client_server 7474 \
		weft-bench --server --once -- weft-bench -t $((30 * slowdown)) "$@" "$ip_b"
}

pair_up "$driver" "$driver"
run_part "$@"
run_programs -data
# weft-bench connects through rdma_cm.
if [ "$WEFT_CONNECT" = rdma_cm ]; then
	bench write --size 3001 --count 500
	bench read --size 3001 --count 500
	bench send --size 100 --count 20 --depth 4 --connections 64
	bench round-trip --count 50
	bench connect --count 20
fi
set_crc on
verbs "data with CRCs" data
link_set "$link_a" frames mss
link_set "$link_b" frames mss
verbs "data in small frames" data '-*/ipv6' '-*/srq' '-*/one-sided-crc'
link_set "$link_a" frames auto
link_set "$link_b" frames auto
set_crc off
verbs "data without CRCs" data '-*/ipv6' '-*/srq' '-*/one-sided-crc'

# siw has only iWARP's rdma_cm, and under delay it sends from buffers that it has given back.
[[ $driver != weft_roce && $WEFT_CONNECT == rdma_cm && $WEFT_PATH == clean ]] || exit 0
if have_driver siw; then
	# Data goes both ways on each connection, so one role is enough for it.
	pair_up siw "$driver"
	verbs "private data" connection 'rdma_cm/accept/*' 'rdma_cm/reject/*'
	verbs "data" data "${beyond_siw[@]}" '-*/large' '-*/ipv6' '-*/srq'
	pair_up "$driver" siw
	shield_siw
	verbs "private data" connection 'rdma_cm/accept/*' 'rdma_cm/reject/*'
	verbs "flags" order 'inline/*' 'unsignalled/*' 'fence/*'
else
	skip "with siw" "this kernel has no siw"
fi
