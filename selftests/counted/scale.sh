#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# 10,000 connections, and one that floods. Time is in instructions here, so
# that the host's load cannot blur it.
# guest: counted
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"

pair_up weft weft
timeout=1800 check_ktap "scale" "$programs/counted/scale"
