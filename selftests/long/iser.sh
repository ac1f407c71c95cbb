#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# open-iscsi and the kernel's iSER initiator and target, which both need the
# first namespace.
# guest: uml

# Mounts of its own keep the test away from this machine's iSCSI records.
if ((EUID == 0)) && [ ! -v own_mounts ]; then
	own_mounts=1 exec unshare --mount "$0"
fi
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/scsi.sh
source "$selftests/lib/scsi.sh"
require fio iscsid iscsiadm pgrep
! pgrep -x iscsid >/dev/null || skip_all "iscsid is already running"
require_modules ib_iser ib_isert target_core_file sd_mod
mount_configfs

target=iqn.2014-08.org.example:weft-$$
initiator=$target-initiator
group=$lio/iscsi/$target/tpgt_1
portal=$ip_b:3260

# LIO opens a TCP listener for every portal, in its creator's namespace, and
# iSER needs the same TCP port. So the portal is made in a namespace of its own.
start_target()
{
	mkdir -p "$lio/iscsi"
	lio_up "$group"
	lio_allow "$group" "$initiator"
	echo 0 >"$group/attrib/authentication"
	unshare --net sh -ec "ip address add $ip_b dev lo; ip link set lo up
		mkdir $group/np/$portal"
	echo 1 >"$group/np/$portal/iser"
	echo 1 >"$group/enable"
}

node()
{
	iscsiadm -m node -T "$target" -p "$portal" -I iser "$@"
}

# log_in Yes|No: whether a write's first data goes in the command's Send.
log_in()
{
	node -o new
	node -o update -n node.session.iscsi.ImmediateData -v "$1"
	node --login
	wait_for 30 scsi_disk
	expect "${1/Yes/1}" sed s/0/No/ /sys/class/iscsi_session/*/immediate_data
}

log_out()
{
	node --logout
	node -o delete
}

iscsid_listens()
{
	[[ $(ss -Hxl) == *@ISCSIADM_ABSTRACT_NAMESPACE* ]]
}

mount -t tmpfs tmpfs /etc/iscsi
[ ! -d /var/lib/iscsi ] || mount -t tmpfs tmpfs /var/lib/iscsi
mkdir -p /run/lock
echo "InitiatorName=$initiator" >/etc/iscsi/initiatorname.iscsi
: >/etc/iscsi/iscsid.conf
# On its way out, iscsid signals its whole process group.
setsid iscsid --foreground >"$tmp/iscsid" 2>&1 &
defer kill $!
wait_for 60 iscsid_listens

at_home=ab
pair_up "$driver" "$driver"
defer lio_down "$group"
check "the target starts" start_target
scsi_session "immediate data" log_in log_out Yes
scsi_session "no immediate data" log_in log_out No
check "the target stops" lio_down "$group"
