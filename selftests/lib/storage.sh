# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
# Checks for storage that a's client reaches in a file that b serves.

configfs=/sys/kernel/config
disk_mib=16

# require_modules MODULE...: loads them, or skips the whole test.
require_modules()
{
	modprobe -qa "$@" || skip_all "this kernel lacks one of: $*"
}

mount_configfs()
{
	mountpoint -q $configfs || mount -t configfs configfs $configfs
}

# blank_disk FILE
blank_disk()
{
	truncate -s 0 "$1"
	truncate -s ${disk_mib}M "$1"
}

# carried a|b: the bytes that the end's netdev has sent.
carried()
{
	local dev=dev_$1

	"in_$1" cat /proc/net/dev | awk -v dev="${!dev}:" '$1 == dev { print $10 }'
}

# round_trip PATH BACKING_FILE: a fault that reading undoes would escape fio, so
# each direction is compared with the server's own file. The byte counts show
# that no cache or shorter route answered.
round_trip()
{
	local size=$((2 << 20)) dd=(dd bs=1M count=2 status=none) from_a from_b

	from_a=$(carried a) from_b=$(carried b)
	"${dd[@]}" if=/dev/urandom of="$tmp/pattern"
	"${dd[@]}" if="$tmp/pattern" of="$1" oflag=direct conv=notrunc,fsync
	cmp -n $size "$tmp/pattern" "$2"
	"${dd[@]}" if=/dev/urandom of="$2" conv=notrunc
	"${dd[@]}" if="$1" of="$tmp/pattern" iflag=direct
	cmp -n $size "$tmp/pattern" "$2"
	(($(carried a) - from_a >= size && $(carried b) - from_b >= size)) ||
		fail "the data did not cross the veth pair"
}

# fio_verify PATH [OPTION...]: three jobs at once, each in its own part. Small
# writes travel inside the command and large ones by RDMA Read, and buffers that
# start inside a page give regions an offset. The seed differs between runs, so
# that an earlier run's blocks do not pass.
fio_verify()
{
	fio --filename="$1" --ioengine=libaio --direct=1 --thread --rw=randwrite \
		--verify=crc32c --verify_fatal=1 --verify_state_save=0 \
		--randseed=$RANDOM --fallocate=none "${@:2}" \
		--name=small --size=1M --bsrange=4k-8k --iodepth=32 \
		--name=mixed --offset=1M --size=3M --bsrange=4k-128k --iodepth=16 \
		--iomem_align=512 \
		--name=large --offset=4M --size=4M --bs=1M --iodepth=4
}

# check_data TITLE PATH BACKING_FILE
check_data()
{
	check "$1: both ends see the same bytes" round_trip "$2" "$3"
	check "$1: fio verifies what it wrote" fio_verify "$2"
}

# qp_numbers: those of both links.
qp_numbers()
{
	rdma resource show qp | awk -v a="$link_a/" -v b="$link_b/" \
		'index($2, a) == 1 || index($2, b) == 1 { print $2, $4 }' | sort
}

# same_qps NUMBERS: these clients reconnect and retry, which would hide a fault.
same_qps()
{
	[ -n "$1" ] || fail "there were no QPs"
	expect "$1" qp_numbers
}
