#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The limit on requests that await an answer. By an emulated guest's usual clock,
# the first would time out before the last had come.
# guest: counted
exec "$(dirname "$0")/../hostile.sh" limits 'slow/*'
