#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# rdma-core's pyverbs suite. Other drivers are only counted, not judged.
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require python3 gunzip

suite=/usr/share/doc/rdma-core/tests
[ -d $suite ] || skip_all "python3-pyverbs is not installed"

# The tests that may fail or skip, as "CAUSE: PATTERN". The first pattern to
# match a line of $tmp/results decides.
excuses='
QP connected without rdma_cm: ERROR .*Failed to modify QP state to RTS
QP connected without rdma_cm: test_query_gid_ex_bad_flow skipped .All gid indices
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
ruled out for iWARP by the RDMA core: test_rdmacm_async_traffic(_external_qp)? ERROR .*active/passive side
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

run_suite()
{
	local command=(python3 -W ignore tests/run_tests.py -v)

	cp -r $suite "$tmp/tests"
	gunzip -r "$tmp/tests"
	cd "$tmp"
	export PYTHONPATH=$tmp
	# Unless it is named, the suite takes a MAC address GID for an empty one,
	# and skips every test with traffic.
	if [ "$driver" = rxe ]; then
		"${command[@]}" --dev "rxe_$$" 2>log || true
	else
		in_a "${command[@]}" --dev "$link_a" --gid 0 2>log || true
	fi
	tabulate <log >results
	grep -q "^Ran $(wc -l <results) tests" log || fail "$(tail -n 40 log)"
	grep -q " ok" results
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
	NR == FNR {
		if (!match($0, /.*: /))
			next
		cause[++rules] = substr($0, 1, RLENGTH - 2)
		pattern[rules] = substr($0, RLENGTH + 1)
		next
	}
	{ verdicts[$2]++ }
	$2 != "ok" {
		for (i = 1; i <= rules && $0 !~ pattern[i]; i++)
			;
		if (i > rules)
			print >rest
		count[i > rules ? "unexpected" : cause[i]]++
	}
	END {
		printf "# %d pass, %d skip, %d fail\n", verdicts["ok"],
			verdicts["skipped"], verdicts["FAIL"] + verdicts["ERROR"]
		cause[++rules] = "unexpected"
		for (i = 1; i <= rules; i++)
			if (cause[i] != cause[i - 1])
				printf "# %4d %s\n", count[cause[i]], cause[i]
	}' - "$tmp/results" <<<"$excuses"
}

all_excused()
{
	[ ! -s "$tmp/unexpected" ] || fail "$(<"$tmp/unexpected")"
}

if [ "$driver" = rxe ]; then
	rxe_up
else
	pair_up "$driver" "$driver"
fi
touch "$tmp/results"
timeout=800 check "every test of the suite reaches a verdict" run_suite
count_causes
if [ "$driver" = weft ]; then
	check "every test passes, or has a known cause" all_excused
fi
