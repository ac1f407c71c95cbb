#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# rdma-core's pyverbs suite, on weft and on rxe for comparison.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require python3 gunzip

suite=/usr/share/doc/rdma-core/tests
[ -d $suite ] || skip_all "python3-pyverbs is not installed"

# The tests that may fail or skip on weft, as "CAUSE: PATTERN". The first pattern
# to match a line of $tmp/weft decides.
excuses='
UD: skipped .(Create (AH|UD QP|QP type 4)|Multicast)
UD: (_ud_.*|rdmacm_async_udp_traffic) skipped
UD: QpExTestCase.*_bad_flow skipped .Extended QP
UC: skipped .Create UC QP
XRC: skipped .Create XRCD
on-demand paging: ^test_odp\..* skipped
flush and atomic write: test_qp_ex_rc_(flush.*|atomic_write) skipped
vendor: one make of hardware: ^test_(mlx5|efa|cuda).* skipped
vendor: raw packet QPs: skipped .Create (Raw Packet QP|QP type 8)
vendor: device memory, dma-buf: skipped .Device (memory|/dev/dri)
vendor: parent domains, import, tag matching: ^test_(parent_domain|shared_pd|tag_matching)\..* skipped
re-registration that keeps its keys: test_mr_rereg_(access|atomic) ERROR .*Remote access error
a reset that empties the CQ: test_mr_rereg_(addr|pd) ERROR .*WR flush error
rdma_establish, which the RDMA core refuses on iWARP: test_rdmacm_async_traffic_external_qp ERROR .*active/passive side
'

# rxe routes in the first namespace, wherever its netdev is.
rxe_up()
{
	ip link add "pyv$$a" up type veth peer name "pyv$$b"
	defer ip link delete "pyv$$a"
	ip link set "pyv$$b" up
	ip address add "$ip_a/24" dev "pyv$$a"
	rdma link add "rxe_$$" type rxe netdev "pyv$$a"
	wait_for 20 link_is_active "rxe_$$"
}

# run_suite DRIVER LINK [PREFIX...]: leaves the verdicts in $tmp/DRIVER.
run_suite()
{
	local command=("${@:3}" python3 -W ignore tests/run_tests.py -v --dev "$2") file

	cd "$tmp"
	export PYTHONPATH=$tmp
	if [ "$1" = weft ]; then
		"${command[@]}" || true
	else
		# On rxe, Python crashes unless each file has a process of its own.
		for file in tests/test_*.py; do
			"${command[@]}" "$(basename "$file" .py)" || true
		done
	fi 2>log
	tabulate <log >"$1"
	(($(awk '/^Ran [0-9]+ test/ { ran += $2 } END { print ran }' log) == $(wc -l <"$1"))) ||
		fail "$(tail -n 40 log)"
	grep -q " ok" "$1"
}

# Prints "TEST VERDICT REASON" for each test. Python may write any amount
# between a test's name and its verdict. A failure's reason is the last line of
# its traceback, further down.
tabulate()
{
	awk '
	function id(text) { gsub(/^\(tests\.|\)$/, "", text); return text }
	/^(ERROR|FAIL): test/ { failed = id($3); test = ""; next }
	/^$/ { failed = "" }
	failed { reason[failed] = $0; next }
	/^test[a-z0-9_A-Z]* \(tests\./ { test = id($2) }
	test && /(^|\.\.\. )(ok|FAIL|ERROR|skipped .*)$/ {
		sub(/.*\.\.\. /, "")
		verdict[test] = $0
		test = ""
	}
	END { for (test in verdict) print test, verdict[test], reason[test] }' | sort
}

# Prints the counts, and leaves what has no excuse in $tmp/unexpected.
count_causes()
{
	awk -v rest="$tmp/unexpected" '
	FILENAME == "-" {
		if (!match($0, /.*: /))
			next
		cause[++rules] = substr($0, 1, RLENGTH - 2)
		pattern[rules] = substr($0, RLENGTH + 1)
		next
	}
	FILENAME ~ /rxe$/ {
		passes_on_rxe[$1] = $2 == "ok"
		next
	}
	{
		for (i = 1; i <= rules && $0 !~ pattern[i]; i++)
			;
		kind = $2 == "ok" ? "pass on weft" : i > rules ? "unexpected" : cause[i]
		if (kind == "unexpected")
			print >rest
		tests[kind]++
		on_rxe[kind] += passes_on_rxe[$1]
	}
	END {
		print "# tests, and those of them that pass on rxe"
		cause[0] = "pass on weft"
		cause[++rules] = "unexpected"
		for (i = 0; i <= rules; i++)
			if (cause[i] != cause[i - 1])
				printf "# %4d %4d %s\n", tests[cause[i]], on_rxe[cause[i]], cause[i]
	}' - "$tmp/rxe" "$tmp/weft" <<<"$excuses"
}

all_excused()
{
	[ ! -s "$tmp/unexpected" ] || fail "$(<"$tmp/unexpected")"
}

cp -r $suite "$tmp/tests"
gunzip -r "$tmp/tests"
touch "$tmp/weft" "$tmp/rxe"
pair_up weft weft
timeout=800 check "every test reaches a verdict on weft" run_suite weft "$link_a" in_a
pair_down
rxe_up
timeout=800 check "every test reaches a verdict on rxe" run_suite rxe "rxe_$$"
check "both have run the same tests" expect "$(wc -l <"$tmp/weft")" grep -c . "$tmp/rxe"
count_causes
check "every test passes on weft, or has a known cause" all_excused
