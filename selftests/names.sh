#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Which tests a name selects.
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"

list=("$selftests/run.sh" -l)
check "a whole name selects that test alone" expect nvme "${list[@]}" nvme
check "a last part selects a test in a folder" expect long/nfs "${list[@]}" nfs
check "a folder's name selects its tests" expect hosts/rping "${list[@]}" hosts
check "an unknown name is refused" refused "${list[@]}" no-such-test
