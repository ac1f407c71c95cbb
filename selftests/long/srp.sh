#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The kernel's SRP initiator and target. The target needs the first namespace.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/scsi.sh
source "$selftests/lib/scsi.sh"
require fio
# These two would take a PD on every later test's links.
[ -d /sys/module/ib_srp ] || [ -d /sys/module/ib_srpt ] || defer unload
require_modules ib_srp ib_srpt target_core_file sd_mod
mount_configfs

port=5555
extension=0000000000000001

unload()
{
	rmdir "$lio/srpt"
	modprobe -r ib_srp ib_srpt
}

# gid LINK: as 32 digits.
gid()
{
	tr -d : <"/sys/class/infiniband/$1/ports/1/gids/0"
}

start_target()
{
	local initiator

	initiator=$(gid "$link_a")
	mkdir -p "$lio/srpt"
	lio_up "$group"
	lio_allow "$group" "0x$extension${initiator:16}"
	echo $port >"$lio/srpt/discovery_auth/rdma_cm_port"
	echo 1 >"$group/enable"
}

stop_target()
{
	lio_down "$group"
	echo 0 >"$lio/srpt/discovery_auth/rdma_cm_port"
}

# log_in ADDRESS
log_in()
{
	local guid

	guid=$(</sys/module/ib_srpt/parameters/srpt_service_guid)
	echo "id_ext=${guid#0x},ioc_guid=${guid#0x},initiator_ext=$extension,dest=$1:$port" |
		in_a tee "/sys/class/infiniband_srp/srp-$link_a-1/add_target"
	wait_for 30 scsi_disk
}

no_qps()
{
	[ -z "$(qp_numbers)" ]
}

all_disconnected()
{
	[[ $(rdma resource show qp) != *"state RTS"* && $(qp_numbers) != *"$link_a/"* ]]
}

# ib_srpt keeps a closed channel until InfiniBand's time-wait event, which iWARP
# has not, or until the target is disabled.
log_out()
{
	local disk host

	disk=$(scsi_disk)
	[[ $(realpath "/sys/block/${disk##*/}") =~ /host([0-9]+)/ ]]
	host=${BASH_REMATCH[1]}
	echo 1 >"/sys/class/srp_remote_ports/port-$host:1/delete"
	wait_for 30 all_disconnected
	echo 0 >"$group/enable"
	wait_for 30 no_qps
	echo 1 >"$group/enable"
}

at_home=b
pair_up "$driver" "$driver"
group=$lio/srpt/0x$(gid "$link_b")/tpgt_1
defer stop_target
check "the target starts" start_target
# The target's one listener is on [::].
scsi_session IPv4 log_in log_out "$ip_b"
scsi_session IPv6 log_in log_out "[$ip6_b]"
check "the target stops" stop_target
