#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# One Send of max_msg_sz, which is 2 GiB. The debug kernel would need an hour.
# guest: counted
exec "$(dirname "$0")/../verbs.sh" limits 'slow/*'
