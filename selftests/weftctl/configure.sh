#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Settings and the configuration file, through weftctl.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require iconv weftctl

name=conf$$
conf=$tmp/weft.conf

ctl()
{
	in_a weftctl "$@"
}

shows()
{
	prints 0 "link $link_a netdev $dev_a assumed_reads 8 * crc on *" ctl show "$link_a"
	prints 0 "\[{\"link\":\"$link_a\",*\"mpa_revision\":2,*},{\"link\":\"$link_b\",*}\]" ctl -j
	prints 1 "*no weft link is named 'nothing'" ctl show nothing
}

sets()
{
	ctl set "$link_a" crc off frames mss
	expect off link_get "$link_a" crc
	expect mss ctl get "$link_a" frames
	prints 1 "*cannot set frames to 'huge': it does not take*" ctl set "$link_a" crc on frames huge
	expect off link_get "$link_a" crc
	prints 1 "*no such setting*" ctl set "$link_a" ../node_desc x
	prints 2 "*VALUE is missing*" ctl set "$link_a" crc
	prints 2 "*unknown command 'sit'*" ctl sit
}

# Format 1, as users have it stored. It must go on meaning the same.
format_1()
{
	printf '%s\n' "# two links" "[$name-0]" "netdev = Spare0" "crc = off" "" \
		"[$name-1]" "netdev = spare1" "rtr = read,send" "setup_timeout_ms = 500"
}

reads_alike()
{
	local wanted

	format_1 >"$conf"
	wanted="link $name-0 netdev spare0 crc off"$'\n'
	wanted+="link $name-1 netdev spare1 rtr read,send setup_timeout_ms 500"
	for filter in cat "sed 's/\$/\r/; 1s/^/\xef\xbb\xbf/'" "iconv -t UTF-16" "tr a-z A-Z" \
		"sed 's/^/ \t/; s/ = \(.*\)/=\"\1\" ; why/; s/\[/[ /'" "head -c -1"; do
		format_1 | eval "$filter" >"$conf"
		ctl apply file "$conf" dry-run | sed 's/spare/spare/i' >"$tmp/read"
		expect "$wanted" cat "$tmp/read"
	done
}

applies()
{
	format_1 | tr '[:lower:]' '[:upper:]' >"$conf"
	ctl apply file "$conf" dev spare1
	expect 500 link_get "$name-1" setup_timeout_ms
	[ ! -e "/sys/class/infiniband/$name-0" ]
	ctl apply file "$conf"
	prints 0 "link $name-0 netdev spare0 * crc off *" ctl show "$name-0"
	link_set "$name-0" crc on
	prints 0 "" ctl apply file "$conf"
	expect off link_get "$name-0" crc
}

survives_mistakes()
{
	cat >"$conf" <<-END
		crc = off
		[$name-x
		netdev = spare2
		[$name-y]
		markers
		[$name-z]
		netdev = spare0
		[$name-0]
		netdev = spare2
		[$name-later]
		netdev = absent
		[$name-2]
		netdev = spare2
		crc = maybe
		colour = blue
		markers = on
		markers = off
		#[$name-3]
		netdev = spare3
		frames = mss
	END
	refused ctl apply file "$conf" 2>"$tmp/errors"
	for error in "1: crc comes before any" "2: .*does not end with" "4: .*has no line" \
		"5: 'markers' is neither" "7: spare0 has the link $name-0" "8: another RDMA device" \
		"14: cannot set crc to 'maybe'" "15: .*no such setting" "17: line 16 sets markers" \
		"19: line 13 sets netdev"; do
		grep -q "^$conf:$error" "$tmp/errors" || fail "no '$error' in: $(<"$tmp/errors")"
	done
	expect 10 grep -c "^$conf:" "$tmp/errors"
	expect on link_get "$name-2" markers
	expect auto link_get "$name-2" frames
	format_1 | iconv -t UTF-32 >"$conf"
	prints 1 "*it is not text*" ctl apply file "$conf"
	prints 1 "*cannot read $tmp/none: No such file*" ctl apply file "$tmp/none"
}

chooses_type()
{
	printf '%s\r\n' "[$name-r]" "Type = WEFT_ROCE" "netdev = spare3" "datagram_port = 5000" >"$conf"
	prints 0 "link $name-r type weft_roce netdev spare3 datagram_port 5000" ctl apply file "$conf" dry-run
	ctl apply file "$conf"
	ctl apply file "$conf"
	prints 0 "link $name-r type weft_roce netdev spare3 * datagram_port 5000 *" ctl show "$name-r"
	prints 1 "*no such setting*" ctl get "$link_a" datagram_port
	printf '%s\n' "[$name-r]" "netdev = spare3" "[other]" "netdev = spare3" "type = roce" >"$conf"
	prints 1 "*:5: 'roce' is no type of link*:1: $name-r exists, but is not of type weft:*" \
		ctl apply file "$conf"
}

# The dry run and the module have to agree on each value.
checks_values()
{
	local line status setting value

	printf '%s\n' "[$name-v]" "netdev = absent" "crc = maybe" >"$conf"
	prints 1 "$conf:3: cannot set crc to 'maybe': *use on or off*" ctl apply file "$conf" dry-run
	for line in "0 crc OFF" "1 crc of" "1 crc offf" "0 rtr read , send" "0 rtr none" "1 rtr read," \
		"1 rtr read send" "0 assumed_reads +128" "1 assumed_reads 129" "1 assumed_reads 0" \
		"0 peer_timeout_ms 0" "1 peer_timeout_ms -1" "1 peer_timeout_ms 4294967296" \
		"1 peer_timeout_ms 5s" "0 congestion reno" "1 congestion cubik" "0 congestion default" \
		"1 datagram_port 5000" "1 colour blue"; do
		read -r status setting value <<<"$line"
		printf '%s\n' "[$name-v]" "netdev = absent" "$setting = $value" >"$conf"
		prints "$status" "*" weftctl apply file "$conf" dry-run
		prints "$status" "*" weftctl set "$name-1" "$setting" "$value"
	done
	[ ! -e "/sys/class/infiniband/$name-v" ]
}

names_why_not()
{
	printf '%s\n' "[$name-u]" "netdev = spare4" >"$conf"
	chmod a+rx "$tmp" "$conf"
	in_b ip link add spare4 type veth peer name spare5
	prints 1 "*:1: cannot add $name-u on spare4: only root can add a link" \
		in_b setpriv --reuid 65534 weftctl apply file "$conf"
	in_b ip link delete spare4
}

needs_no_rdma_tool()
{
	printf '%s\n' "[$name-n]" "netdev = spare4" >"$conf"
	in_a ip link add spare4 type veth peer name spare5
	prints 0 "link $name-n netdev spare4 *" in_a unshare --mount sh -ec "
		mount --bind /dev/null $(command -v rdma)
		weftctl apply file $conf
		weftctl show $name-n"
	in_a ip link delete spare4
}

versions()
{
	local version

	version=$(modinfo -F version weft)
	[[ $version == [0-9]*.*.* ]]
	expect "weftctl $version provider $version loaded_module $version installed_module $version" \
		weftctl --version
	# shellcheck disable=SC2016 # The inner shell expands it.
	prints 0 "weftctl $version provider none loaded_module none installed_module none" \
		unshare --mount sh -ec 'for folder in /sys/module /lib/modules /usr/lib/*/libibverbs; do
			mount -t tmpfs none "$folder"; done; weftctl --version'
}

# completes WORD...: prints what bash would offer for the last.
completes()
{
	local COMP_WORDS=(weftctl "$@") COMP_CWORD=$# COMPREPLY

	_weftctl
	echo "${COMPREPLY[*]}"
}

completion()
{
	# shellcheck source=/dev/null
	source /usr/share/bash-completion/completions/weftctl
	expect "show set" completes -j s
	expect "$link_b" completes get "$link_b"
	expect "close_timeout_ms congestion crc" completes set "$link_a" c
	expect "on off" completes set "$link_a" crc ""
}

manual_has_each_setting()
{
	local file

	link_set "$name-r" datagram_port 61791
	for file in /sys/class/infiniband/{"$link_b","$name-r"}/weft/*; do
		grep -q "^\.BR ${file##*/} \" $(<"$file")[,;]" /usr/share/man/man7/weft.7 ||
			fail "weft(7) lacks ${file##*/}, or its default"
	done
}

pair_up weft weft
check "show" shows
check "get and set" sets
check "the file reads alike however it is saved" reads_alike
ip -n "$ns_a" -batch - <<-END
	link add spare0 type veth peer name spare1
	link add spare2 type veth peer name spare3
END
check "apply adds links and writes settings" applies
check "mistakes name their lines, and stop no other link" survives_mistakes
check "a section chooses the link's type" chooses_type
check "a dry run checks values as the module does" checks_values
check "apply names why it cannot add a link" names_why_not
check "weftctl needs no rdma tool" needs_no_rdma_tool
check "--version" versions
check "bash completion" completion
check "weft(7) has each setting" manual_has_each_setting
ip -n "$ns_a" link delete spare0
ip -n "$ns_a" link delete spare2
