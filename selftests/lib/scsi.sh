# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
# A disk in the kernel's SCSI target, LIO, for SRP and iSER to serve.

# shellcheck source=selftests/lib/storage.sh
source "$selftests/lib/storage.sh"

lio=$configfs/target
lio_disk=$lio/core/fileio_$$/disk
lio_model=weft-$$

# lio_up PORTAL_GROUP: creates it, with $tmp/disk as its LUN 0.
lio_up()
{
	blank_disk "$tmp/disk"
	mkdir -p "$lio_disk"
	echo "fd_dev_name=$tmp/disk,fd_dev_size=$((disk_mib << 20))" >"$lio_disk/control"
	echo 1 >"$lio_disk/enable"
	echo "$lio_model" >"$lio_disk/wwn/product_id"
	mkdir -p "$1/lun/lun_0"
	ln -s "$lio_disk" "$1/lun/lun_0/disk"
}

# lio_allow PORTAL_GROUP INITIATOR
lio_allow()
{
	mkdir -p "$1/acls/$2/lun_0"
	ln -s "$1/lun/lun_0" "$1/acls/$2/lun_0/disk"
}

# lio_down PORTAL_GROUP: removes as much as there is.
lio_down()
{
	local folder

	[ ! -d "$1" ] || echo 0 >"$1/enable" || true
	rm -f "$1"/acls/*/lun_0/disk "$1/lun/lun_0/disk"
	for folder in "$1"/{acls/*/lun_0,acls/*,np/*,lun/lun_0} "$1" "${1%/*}" \
		"$lio_disk" "${lio_disk%/*}"; do
		[ ! -d "$folder" ] || rmdir "$folder"
	done
}

# scsi_disk: prints the initiator's block device.
scsi_disk()
{
	local disk

	for disk in /sys/block/sd*; do
		[[ -b /dev/${disk##*/} && $(<"$disk/device/model") =~ ^$lio_model\ *$ ]] || continue
		echo "/dev/${disk##*/}"
		return
	done
	return 1
}

# scsi_session TITLE LOG_IN LOG_OUT [ARGUMENT...]: the arguments are LOG_IN's.
scsi_session()
{
	local qps

	check "$1: the initiator logs in" "$2" "${@:4}"
	qps=$(qp_numbers)
	check_data "$1" "$(scsi_disk)" "$tmp/disk"
	check "$1: no connection was lost" same_qps "$qps"
	check "$1: the initiator logs out" "$3"
}
