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
check "a link that is down" down
check "another device ahead" shadowed
