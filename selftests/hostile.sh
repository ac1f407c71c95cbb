#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# weft against a scripted peer that breaks the rules: see docs/security.md.
# "hostile.sh PROGRAM [FILTER]..." runs a part of it.
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"

# peer PROGRAM [FILTER]...
peer()
{
	timeout=600 check_ktap "$1" "$programs/peer/$1" "${@:2}"
}

pair_up weft weft
if (($# > 0)); then
	peer "$@"
	exit
fi
peer limits '-slow/*'
for program in openings malformed terminates responses hoarding; do
	peer $program
done
