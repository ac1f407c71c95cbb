#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The kernel's SMB client and ksmbd over SMB Direct.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/storage.sh
source "$selftests/lib/storage.sh"
require ksmbd.mountd ksmbd.adduser ksmbd.control mount.cifs fio
# There is one ksmbd to a machine, and this test stops it.
[ ! -d /sys/module/ksmbd ] || skip_all "ksmbd may be in use"
require_modules cifs ksmbd
if ! grep -qw smbd_get_connection /proc/kallsyms || ! grep -qw ksmbd_rdma_init /proc/kallsyms; then
	modprobe -r ksmbd
	skip_all "needs CONFIG_CIFS_SMB_DIRECT and CONFIG_SMB_SERVER_SMBDIRECT"
fi
defer modprobe -r ksmbd

share=$tmp/share
mounted=$tmp/mounted
password=$(</proc/sys/kernel/random/uuid)
files=(-C "$tmp/ksmbd.conf" -P "$tmp/users")
mountd=

stop_server()
{
	[ -n "$mountd" ] || return 0
	! mountpoint -q "$mounted" || umount -l "$mounted"
	ksmbd.control --shutdown >>"$tmp/mountd" 2>&1 || kill "$mountd" || true
	wait "$mountd" || true
	mountd=
}

server_listens()
{
	wait_listen b 5445 || fail "$(<"$tmp/mountd")"
}

# ksmbd takes far longer to prepare its accept than the FIN takes to arrive.
client_leaves()
{
	printf 'MPA ID Req Frame\x40\x01\x00\x00' >"/dev/tcp/$ip_b/5445"
	wait_for 20 request_has_ended
}

request_has_ended()
{
	rdma statistic show link "$link_b/1" | grep -E '(setup_failures|accepts) 1\b'
}

mount_share()
{
	mount -t cifs -o "rdma,vers=3.1.1,username=root,password=$password" \
		"//$ip_b/share" "$mounted"
	grep " $mounted .*,rdma," /proc/mounts
}

mkdir "$share" "$mounted"
mount -t tmpfs tmpfs "$share"
defer umount -l "$share"
defer stop_server
blank_disk "$share/disk"
cat >"$tmp/ksmbd.conf" <<-END
	[global]
	interfaces = $dev_b
	bind interfaces only = yes
	[share]
	path = $share
	read only = no
	oplocks = no
END
touch "$tmp/users"
ksmbd.adduser "${files[@]}" --add --password="$password" root >"$tmp/mountd" 2>&1

# Both ends use the first namespace. ksmbd takes iWARP's port only if it has
# seen such a link by the time it starts.
at_home=ab
pair_up "$driver" "$driver"
ksmbd.mountd "${files[@]}" --nodetach >>"$tmp/mountd" 2>&1 &
mountd=$!
check "$pair_name: the server listens" server_listens
check "$pair_name: a client leaves before it is accepted" client_leaves
check "$pair_name: the client mounts" mount_share
qps=$(qp_numbers)
check_data "$pair_name" "$mounted/disk" "$share/disk"
check "$pair_name: no connection was lost" same_qps "$qps"
check "$pair_name: the client unmounts" umount "$mounted"
stop_server
