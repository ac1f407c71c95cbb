#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# weft's instructions per message are within 15% of those in the docs.
# guest: counted
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/bench.sh
source "$selftests/lib/bench.sh"

page=${WEFT_SOURCE:-$selftests/..}/docs/performance.md
[ "${ICOUNT:-0}" = 1 ] || skip_all "the clock does not count instructions"

# documented COLUMN: prints "CASE COST" for each figure in the first table of cases.
documented()
{
	tr -d ' ,`' <"$page" | awk -F'|' -v column="$1" '
		$2 == "Case" && !tables++ { for (i = 3; i < NF; i++) if ($i == column) field = i }
		tables == 1 && field && $field ~ /^[0-9]+$/ { print $2, $field }'
}

for column in weft weft-nocrc weft-mss; do
	table=$(documented $column)
	check "$column has documented figures" test -n "$table"
	set_up_column $column
	while read -r name figure; do
		measure_cases $column "$name"
		echo "# ${cost[$column $name]} instructions, against $figure"
		check "$column: $name has not worsened" \
			at_most "${cost[$column $name]:?}" 115/100 "$figure"
	done <<<"$table"
done
