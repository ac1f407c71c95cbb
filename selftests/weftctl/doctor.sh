#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Each of weftctl doctor's findings, on a host that is broken in just that way.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/doctor.sh
source "$selftests/lib/doctor.sh"
require iwpmd modinfo python3 rping setpriv unshare weftctl
have_driver siw || skip_all "this kernel has no siw"

# finds_after COMMANDS CHECK GLOB: they change the mounts for doctor alone.
finds_after()
{
	finds "$2" "$3" unshare --mount bash -ec "$1"'; exec "$@"' -
}

other_kernels_module()
{
	local module release

	module=$(modinfo -n weft) release=$(uname -r)
	LC_ALL=C sed "s/vermagic=${release:0:1}/vermagic=1/" "$module" >"$tmp/weft.ko"
	finds_after "mount -t tmpfs none /sys/module; mount --bind $tmp/weft.ko $module" \
		module "built for Linux 1."
}

other_abi()
{
	echo 2 >"$tmp/abi"
	finds_after "for file in /sys/class/infiniband_verbs/*/abi_version; do
		mount --bind $tmp/abi \$file; done" provider "has ABI 2"
}

small_memlock()
{
	finds memlock "only 64 KiB" prlimit --memlock=65536 setpriv --bounding-set -ipc_lock
}

down()
{
	in_a ip link set "$dev_a" down
	finds down "$link_a is down"
	in_a ip link set "$dev_a" up
	wait_for 20 link_is_active "$link_a"
}

shadowed()
{
	rdma link delete "$link_a"
	in_a rdma link add "ahead$$" type siw netdev "$dev_a"
	in_a rdma link add "$link_a" type weft netdev "$dev_a"
	finds shadowed "ahead$$ is ahead of $link_a"
	rdma link delete "ahead$$"
	in_a rdma link add "behind$$" type siw netdev "$dev_a"
	healthy
	rdma link delete "behind$$"
}

port_in_use()
{
	in_a python3 -I -S -c 'import socket; socket.create_server(("", 4420)).accept()' &
	in_a rping -s -a "$ip_a" -p 7174 &
	wait_listen a 4420
	wait_listen a 7174
	finds port "TCP port 4420 is in use"
	ports=(port 7174)
	healthy
}

port_mapper()
{
	iwpmd --systemd &
	wait_for 20 pgrep -x iwpmd
	finds iwpmd "iwpmd is running"
	pkill -9 -x iwpmd
	wait
}

linkless_pod()
{
	finds namespace "another network namespace" unshare --net
	prints 0 "No problem found." weftctl doctor
}

# enslaved KIND...: the link's netdev becomes a port of a new one.
enslaved()
{
	in_a ip address flush dev "$dev_a"
	in_a ip link add upper up type "$@"
	in_a ip link set "$dev_a" master upper
}

set_free()
{
	in_a ip link delete upper
	configure_end "$ns_a" "$dev_a" "$ip_a" "$ip6_a"
	wait_for 20 link_is_active "$link_a"
	healthy
}

bridge_port()
{
	enslaved bridge
	finds master "a port of the bridge upper"
	set_free
}

in_vrf()
{
	enslaved vrf table 10
	finds vrf "in the VRF upper"
	set_free
}

no_address()
{
	in_a ip address flush dev "$dev_a"
	in_a ip address add fe80::1/64 dev "$dev_a" nodad
	finds address "has no IP address"
	in_a ip link add upper link "$dev_a" up type vlan id 5
	healthy
	set_free
}

# with_config TEXT CHECK GLOB
with_config()
{
	mkdir -p "$tmp/etc"
	printf %b "$1" >"$tmp/etc/weft.conf"
	finds_after "mount -t overlay -o lowerdir=$tmp/etc:/etc overlay /etc" "${@:2}"
}

bad_config()
{
	with_config '[w]\nnetdev = eth0\ncrc = maybe\nnonsense\n' config "a mistake in line 3"
	with_config '[w]\0' config "it is not text"
}

# A model of a vendor's core, which differs in not having been built in the kernel's tree.
vendors_core()
{
	echo OE >"$tmp/taint"
	finds_after "mount --bind $tmp/taint /sys/module/ib_core/taint" ib_core "OFED"
}

net_up
check "no link" finds link "there is no weft link"
pair_up weft weft
check "a healthy host" healthy
check "no module" finds_after "mount -t tmpfs none /sys/module; mount -t tmpfs none /lib/modules" \
	module "not installed for Linux $(uname -r)"
check "another kernel's module" other_kernels_module
check "no rdma tool" finds_after "mount --bind /dev/null $(command -v rdma)" rdma "cannot run rdma"
check "no provider" finds_after "mount -t tmpfs none /etc/libibverbs.d" provider "hides $link_a"
check "a provider for another libibverbs" finds_after \
	"mount -t tmpfs none /usr/lib/*/libibverbs" provider "hides $link_a"
check "a module with another ABI" other_abi
check "no ib_uverbs" finds_after "mount -t tmpfs none /sys/class/infiniband_verbs" uverbs "reach $link_a"
check "no rdma_ucm" finds_after \
	"cp -a /dev/infiniband $tmp/dev; rm $tmp/dev/rdma_cm; mount --bind $tmp/dev /dev/infiniband" \
	rdma_cm "cannot connect"
check "a small memlock limit" small_memlock
check "a port in use" port_in_use
check "iwpmd" port_mapper
check "a pod with no link of its own" linkless_pod
check "a link on a bridge's port" bridge_port
check "a link in a VRF" in_vrf
check "a netdev with no address" no_address
check "a bad configuration file" bad_config
check "a vendor's RDMA core" vendors_core
check "a link that is down" down
check "another device ahead" shadowed
