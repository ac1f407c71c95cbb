#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The kernel's NFS client and server over RDMA: on both types of link, and each way
# with siw.
# guest: uml
# afterwards: new guest, since NFS keeps a namespace that other tests would meet.

# Mounts of its own keep the test away from this machine's exports.
if ((EUID == 0)) && [ ! -v own_mounts ]; then
	own_mounts=1 exec unshare --mount "$0"
fi
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/storage.sh
source "$selftests/lib/storage.sh"
require exportfs rpc.mountd rpc.nfsd mount.nfs fio tc
require_modules nfsd nfsv4 rpcrdma

port=20049
nfsd=/proc/fs/nfsd
exported=$tmp/exported
mounted=$tmp/mounted
mountd=

start_server()
{
	in_b mount -t nfsd nfsd $nfsd
	in_b exportfs -i -o rw,fsid=0,no_root_squash,insecure "*:$exported"
	in_b rpc.nfsd --no-nfs-version 3 --grace-time 10 4
	echo "rdma $port" | in_b tee $nfsd/portlist
}

listen_on_tcp()
{
	echo "tcp $port" | in_b tee $nfsd/portlist
	in_b ss -Hltn "sport = :$port" | grep LISTEN
}

stop_server()
{
	in_b rpc.nfsd 0
	in_b exportfs -ua
	in_b exportfs -f
	umount $nfsd
}

# mount_export rdma|rdma6 ADDRESS
mount_export()
{
	in_a mount -t nfs -o "vers=4.2,proto=$1,port=$port,retry=0" "$2:/" "$mounted"
	grep " $mounted .*proto=$1," /proc/mounts
}

# Sizes that need XDR padding, on both sides of the inline limit, and a listing
# long enough to need a reply chunk.
copy_tree()
{
	local size i

	rm -rf "$tmp/tree"
	mkdir "$tmp/tree"
	for size in 0 1 1023 3901 4097 65535 1048579; do
		head -c $size /dev/urandom >"$tmp/tree/$size"
	done
	for ((i = 0; i < 40; i++)); do
		echo $i >"$tmp/tree/$(printf %0200d $i)"
	done
	cp -r "$tmp/tree" "$mounted/written$1"
	diff -r "$tmp/tree" "$exported/written$1"
	cp -r "$tmp/tree" "$exported/read$1"
	diff -r "$tmp/tree" "$mounted/read$1"
	rm -r "$exported"/{written,read}"$1"
}

# session TITLE rdma|rdma6 ADDRESS
session()
{
	local qps

	blank_disk "$exported/disk"
	check "$1: the client mounts" mount_export "$2" "$3"
	qps=$(qp_numbers)
	check_data "$1" "$mounted/disk" "$exported/disk"
	check "$1: files of odd sizes go both ways" copy_tree "$2"
	check "$1: no connection was lost" same_qps "$qps"
	check "$1: the client unmounts" umount "$mounted"
}

# serve DRIVER_A DRIVER_B. nfsd listens on the wildcard, for which siw takes the
# port even in a namespace that is not its link's. So a's link comes afterwards.
serve()
{
	local at_home=

	# siw opens a kernel client's socket in the first namespace.
	[ "$1" != siw ] || at_home=a
	pair_up "$1" "$2"
	shield_siw
	rdma link delete "$link_a"
	nsenter --net="/run/netns/$ns_b" rpc.mountd --foreground --no-nfs-version 3 \
		>"$tmp/mountd" 2>&1 &
	mountd=$!
	check "$pair_name: the server starts" start_server
	in_a rdma link add "$link_a" type "$1" netdev $dev_a
	wait_for 20 link_is_active "$link_a"
}

stop_mountd()
{
	[ -z "$mountd" ] || { kill "$mountd" && wait "$mountd"; } || true
	mountd=
}

stop()
{
	check "$pair_name: the server stops" stop_server
	stop_mountd
}

mkdir "$exported" "$mounted"
mount -t tmpfs tmpfs /var/lib/nfs
touch /var/lib/nfs/etab
mount -t tmpfs tmpfs "$exported"
defer umount -l "$exported"
defer stop_mountd

serve "$driver" "$driver"
session "$pair_name" rdma "$ip_b"
session "$pair_name over IPv6" rdma6 "[$ip6_b]"
stop

serve weft_roce weft_roce
check "NFS/TCP listens on the same port" listen_on_tcp
session "$pair_name" rdma "$ip_b"
session "$pair_name over IPv6" rdma6 "[$ip6_b]"
check "the links have carried it" test "$(link_counter "$link_b" received_bytes)" -gt $((20 << 20))
stop

if have_driver siw; then
	for ends in "$driver siw" "siw $driver"; do
		serve "${ends% *}" "${ends#* }"
		session "$pair_name" rdma "$ip_b"
		stop
	done
else
	skip "with siw" "this kernel has no siw"
fi
