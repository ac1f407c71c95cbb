#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# probe.sh SOURCE COMPILER...: define WEFT_HAVE_X for each PROBE_X that compiles.
set -eu

source=$1
shift
set -- "$@" -fsyntax-only -DKBUILD_MODNAME='"weft"' -DKBUILD_BASENAME='"probes"' \
	-Werror=implicit-function-declaration -Werror=incompatible-pointer-types

# Broken headers would otherwise pass for a kernel that has nothing.
"$@" "$source" >&2

sed -n 's/^#ifdef PROBE_//p' "$source" | while read -r name; do
	if "$@" "-DPROBE_$name" "$source" 2>/dev/null; then
		echo "#define WEFT_HAVE_$name"
	fi
done
