#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Today's weft against the last release, which the server machine runs.
# guest: hosts
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/exchange.sh
source "$selftests/lib/exchange.sh"
# shellcheck source=selftests/lib/release.sh
source "$selftests/lib/release.sh"

if [ "$WEFT_ROLE" = server ]; then
	use_released_module
	use_released_provider
fi
host_up 1
check_exchange
