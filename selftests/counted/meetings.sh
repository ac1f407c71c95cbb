#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What it costs to connect pairs of QPs without rdma_cm, beside rxe.
# guest: counted
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"

[ "${ICOUNT:-0}" = 1 ] || skip_all "the clock does not count instructions"

# cost DRIVER: the instructions for each of 200 pairs.
cost()
{
	"$programs/counted/meetings" few >"$tmp/$1"
	cat "$tmp/$1"
}

cheap_enough()
{
	local weft rxe

	weft=$(grep -oP '\d+(?= instructions in all)' "$tmp/weft")
	rxe=$(grep -oP '\d+(?= instructions in all)' "$tmp/rxe")
	((2 * weft <= 3 * rxe)) || fail "weft takes $weft instructions, and rxe $rxe"
}

pair_up rxe rxe
check_ktap "rxe" cost rxe
pair_up weft weft
check_ktap "weft" cost weft
check "a pair costs at most one and a half times rxe's" cheap_enough
timeout=1800 check_ktap "weft at scale" "$programs/counted/meetings" ten-thousand
