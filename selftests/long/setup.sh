#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# scripts/weft-setup, in a guest from which weft has been removed.
# guest: smp on uml-plain
# afterwards: new guest
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
setup=${WEFT_SOURCE:-$selftests/..}/scripts/weft-setup
require gcc make rping "$setup"
[ -n "${WEFT_GUEST:-}" ] || skip_all "it would replace this machine's weft"

refusals()
{
	prints 1 "*no default route*" "$setup"
	prints 1 "*no netdev named 'eth9; true'" "$setup" --netdev "eth9; true"
	prints 1 "*--type takes weft or weft_roce, not 'siw'" "$setup" --type siw
	prints 1 "*--name takes a letter*" "$setup" --name "a b"
	prints 1 "*use sudo" setpriv --reuid 65534 "$setup"
}

sets_up()
{
	[ ! -d /sys/module/weft ] || rmmod weft
	rm -r "/lib/modules/$(uname -r)/updates" /usr/lib/*/libibverbs/libweft* /usr/bin/weftctl
	in_a ip route add default via "$ip_b"
	ARCH=um in_a "$setup" | grep "^link weft0/1 .* netdev $dev_a"
	in_b rdma link add weft1 type weft netdev "$dev_b"
	rping_pair "$ip_b" 7174 3 100
	prints 0 "No problem found." in_a weftctl doctor
}

net_up
check "bad options are refused before anything is built" refusals
timeout=1200 check "it builds weft, and adds a link on the default route's netdev" sets_up
