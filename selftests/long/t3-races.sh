#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The T3's tests again, with two CPUs to race on.
# guest: smp on 6.12
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
(($(nproc) > 1)) || skip_all "needs two CPUs"

for name in flows traffic; do
	timeout=600 check_ktap "t3/$name" "$selftests/t3/$name.sh"
done
