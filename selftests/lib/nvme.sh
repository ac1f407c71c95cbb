# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
# An NVMe-oF target and host, over rdma or tcp. Both live in the first namespace,
# so set at_home=ab before bringing the pair up.

# shellcheck source=selftests/lib/storage.sh
source "$selftests/lib/storage.sh"

nvme_port=4420
nvme_host_id=77656674-0000-4000-8000-000000000001
nvme_nqn=nqn.2014-08.org.example:weft-$$
nvmet_subsystem=$configfs/nvmet/subsystems/$nvme_nqn
nvmet_port=$configfs/nvmet/ports/$nvme_port

# nvme_require TRTYPE...: for use before the first case.
nvme_require()
{
	require nvme fio
	require_modules "${@/#/nvme-}" "${@/#/nvmet-}"
	mount_configfs
	defer nvme_down
}

# nvme_target_up TRTYPE ADDRESS FILE_OR_DEVICE
nvme_target_up()
{
	local namespace=$nvmet_subsystem/namespaces/1 family=ipv4

	[[ $2 != *:* ]] || family=ipv6
	mkdir "$nvmet_subsystem" "$namespace" $nvmet_port
	echo 1 >"$nvmet_subsystem/attr_allow_any_host"
	echo "$3" >"$namespace/device_path"
	# Older kernels have no direct I/O on tmpfs.
	[ -b "$3" ] || echo 1 >"$namespace/buffered_io"
	echo 1 >"$namespace/enable"
	echo "$1" >$nvmet_port/addr_trtype
	echo $family >$nvmet_port/addr_adrfam
	echo "$2" >$nvmet_port/addr_traddr
	echo $nvme_port >$nvmet_port/addr_trsvcid
	ln -s "$nvmet_subsystem" $nvmet_port/subsystems
}

nvme_target_down()
{
	local folder

	rm -f "$nvmet_port/subsystems/$nvme_nqn"
	for folder in $nvmet_port "$nvmet_subsystem"{/namespaces/1,}; do
		[ ! -d "$folder" ] || rmdir "$folder"
	done
}

# nvme_fabrics discover|connect TRTYPE ADDRESS [OPTION...]
nvme_fabrics()
{
	nvme "$1" -t "$2" -a "$3" -s $nvme_port --hostid $nvme_host_id \
		--hostnqn nqn.2014-08.org.nvmexpress:uuid:$nvme_host_id "${@:4}"
}

# nvme_controller: prints its folder in sysfs.
nvme_controller()
{
	local file

	for file in /sys/class/nvme/*/subsysnqn; do
		[[ -e $file && $(<"$file") == "$nvme_nqn" ]] || continue
		echo "${file%/*}"
		return
	done
	return 1
}

# nvme_disk: prints the block device. With multipath, the controller's nvmeXcYnZ
# is a hidden path to nvmeXnZ.
nvme_disk()
{
	local path

	path=$(nvme_controller) && path=$(compgen -G "$path/nvme*n1") || return
	[[ ${path##*/} =~ ^nvme[0-9]+ && -b /dev/${BASH_REMATCH[0]}n1 ]] || return
	echo "/dev/${BASH_REMATCH[0]}n1"
}

# nvme_connect TRTYPE ADDRESS [OPTION...]: returns once the disk is there.
nvme_connect()
{
	nvme_fabrics connect "$1" "$2" -n "$nvme_nqn" "${@:3}"
	wait_for 30 nvme_disk >/dev/null
}

nvme_down()
{
	! nvme_controller >/dev/null || nvme disconnect -n "$nvme_nqn" >/dev/null
	nvme_target_down
}

# nvme_up TRTYPE ADDRESS FILE_OR_DEVICE [CONNECT_OPTION...]
nvme_up()
{
	nvme_target_up "$1" "$2" "$3"
	nvme_connect "$1" "$2" "${@:4}"
}

# nvme_cases TITLE TRTYPE: connects from a to b, and checks the data. The caller
# may add cases before nvme_down.
nvme_cases()
{
	local qps

	blank_disk "$tmp/disk"
	check "$1: the host connects" nvme_up "$2" "$ip_b" "$tmp/disk"
	qps=$(qp_numbers)
	check_data "$1" "$(nvme_disk)" "$tmp/disk"
	[ "$2" != rdma ] || check "$1: no connection was lost" same_qps "$qps"
}
