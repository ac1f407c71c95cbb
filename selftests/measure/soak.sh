#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# soak.sh MINUTES SEED: verified traffic, churn and every kind of fault at once.
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require tc rmmod

export WEFT_SOAK_SECONDS=$((${1:-20} * 60)) WEFT_SEED=${2:-1}

pair_up weft weft
timeout=$((WEFT_SOAK_SECONDS + 600)) check_ktap "soak" "$programs/measure/soak"
