#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The installed provider and libibverbs, over a stand-in for the kernel.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"

# scripts/test-provider runs load, under libraries that may be too old for the others.
run_programs -load
