#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# rdma-core's pyverbs suite, on both types of link, and on rxe for comparison.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require python3 gunzip

suite=/usr/share/doc/rdma-core/tests
[ -d $suite ] || skip_all "python3-pyverbs is not installed"

# The tests that may fail or skip, as "CAUSE: PATTERN". The first pattern to match
# a verdict decides.
iwarp_excuses='
UD: skipped .(Create (AH|UD QP|QP type 4)|Multicast)
UD: (_ud_.*|rdmacm_async_udp_traffic) skipped
UD: QpExTestCase.*_bad_flow skipped .Extended QP
UC: skipped .Create UC QP
rdma_establish, which the RDMA core refuses on iWARP: test_rdmacm_async_traffic_external_qp ERROR .*active/passive side
'
excuses='
XRC: skipped .Create XRCD
on-demand paging: ^test_odp\..* skipped
flush and atomic write: test_qp_ex_rc_(flush.*|atomic_write) skipped
vendor: one make of hardware: ^test_(mlx5|efa|cuda).* skipped
vendor: raw packet QPs: skipped .Create (Raw Packet QP|QP type 8)
vendor: device memory, dma-buf: skipped .Device (memory|/dev/dri)
vendor: parent domains, import, tag matching: ^test_(parent_domain|shared_pd|tag_matching)\..* skipped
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
	if [ "$1" != rxe ]; then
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

# count_causes TYPE EXCUSES: prints the counts, and leaves what has no excuse in $tmp/unexpected.
count_causes()
{
	rm -f "$tmp/unexpected"
	awk -v rest="$tmp/unexpected" -v type="$1" '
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
		kind = $2 == "ok" ? "pass on " type : i > rules ? "unexpected" : cause[i]
		if (kind == "unexpected")
			print >rest
		tests[kind]++
		on_rxe[kind] += passes_on_rxe[$1]
	}
	END {
		print "# tests, and those of them that pass on rxe"
		cause[0] = "pass on " type
		cause[++rules] = "unexpected"
		for (i = 0; i <= rules; i++)
			if (cause[i] != cause[i - 1])
				printf "# %4d %4d %s\n", tests[cause[i]], on_rxe[cause[i]], cause[i]
	}' - "$tmp/rxe" "$tmp/$1" <<<"$2"
}

all_excused()
{
	[ ! -s "$tmp/unexpected" ] || fail "$(<"$tmp/unexpected")"
}

matches_rxe()
{
	join "$tmp/rxe" "$tmp/weft_roce" | awk '$2 == "ok" && $3 != "ok"' >"$tmp/behind"
	refused grep -vE '^test_odp\.|test_qp_ex_rc_(flush|atomic_write)' "$tmp/behind"
}

cp -r $suite "$tmp/tests"
gunzip -r "$tmp/tests"
touch "$tmp"/{weft,weft_roce,rxe}
for type in weft weft_roce; do
	pair_up $type $type
	timeout=800 check "every test reaches a verdict on $type" run_suite $type "$link_a" in_a
done
pair_down
rxe_up
timeout=800 check "every test reaches a verdict on rxe" run_suite rxe "rxe_$$"
for type in weft weft_roce; do
	check "$type and rxe have run the same tests" expect "$(wc -l <"$tmp/$type")" grep -c . "$tmp/rxe"
	count_causes $type "$iwarp_excuses$excuses"
	check "every test passes on $type, or has a known cause" all_excused
	iwarp_excuses=
done
check "weft_roce passes what rxe does" matches_rxe
