#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Loading the module, adding and removing links, and their settings.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require modprobe rmmod ibv_devinfo

one=link_$$a two=link_$$b

# add LINK [DRIVER]: on the first end of the veth pair.
add()
{
	in_a rdma link add "$1" type "${2:-$driver}" netdev "$dev_a"
}

gone()
{
	[ ! -e "/sys/class/infiniband/$1" ]
}

usable()
{
	wait_for 20 link_is_active "$1"
	ibv_devinfo -d "$1" | grep PORT_ACTIVE
}

autoload()
{
	[ ! -d "/sys/module/$driver" ] || rmmod "$driver"
	add "$one"
	[ -d "/sys/module/$driver" ]
	usable "$one"
	rdma link delete "$one"
}

add_and_delete()
{
	for _ in 1 2 3; do
		add "$one"
		[[ $(in_a rdma link show "$one/1") == *"netdev $dev_a"* ]]
		expect "4: RNIC" cat "/sys/class/infiniband/$one/node_type"
		rdma link delete "$one"
		gone "$one"
	done
}

bad_links()
{
	refused in_a rdma link add "$one" type "$driver" netdev absent
	add "$one"
	refused add "$two"
	refused in_b rdma link add "$one" type "$driver" netdev "$dev_b"
	gone "$two"
	usable "$one"
	rdma link delete "$one"
}

netdev_removal()
{
	in_a ip link add doomed type veth peer name doomed-peer
	in_a rdma link add "$one" type "$driver" netdev doomed
	in_a ip link delete doomed
	wait_for 20 gone "$one"
}

unload()
{
	add "$one"
	rmmod "$driver"
	gone "$one"
	[ ! -d "/sys/module/$driver" ]
}

# beside DRIVER: on one netdev, and unloading weft leaves the other's link.
beside()
{
	add "$two" "$1"
	add "$one"
	usable "$one"
	rmmod "$driver"
	gone "$one"
	usable "$two"
	rdma link delete "$two"
}

crc_setting()
{
	add "$one"
	in_b rdma link add "$two" type "$driver" netdev "$dev_b"
	expect on link_get "$one" crc
	link_set "$one" crc off
	expect off link_get "$one" crc
	expect on link_get "$two" crc
	printf on >"/sys/class/infiniband/$one/weft/crc"
	expect on link_get "$one" crc
	rdma link delete "$one"
	rdma link delete "$two"
}

bad_crc_values()
{
	local kept value

	add "$one"
	for kept in on off; do
		link_set "$one" crc $kept
		for value in "" maybe 2 -1 o onn offf "on off" "$(printf %3000s on)x"; do
			refused link_set "$one" crc "$value"
			expect $kept link_get "$one" crc
		done
	done
	rdma link delete "$one"
}

# A failed case leaves its links, which would fail every later one too.
check_links()
{
	check "$@"
	gone "$one" || rdma link delete "$one"
	gone "$two" || rdma link delete "$two"
}

# Unloading would take away links that are not ours.
check_unloading()
{
	local settings=(/sys/class/infiniband/*/weft)

	if [ -e "${settings[0]}" ]; then
		skip "$1" "weft is in use on this machine"
	else
		check_links "$@"
	fi
}

net_up
check_unloading "adding a link loads the module" autoload
check_links "a link is added and deleted" add_and_delete
check_links "no link on a missing or taken netdev, or with a taken name" bad_links
check_links "deleting the netdev removes its link" netdev_removal
check_unloading "rmmod removes the links" unload
for other in siw rxe; do
	if have_driver $other; then
		check_unloading "beside $other" beside $other
	else
		skip "beside $other" "this kernel has no $other"
	fi
done
check_links "crc is on by default, and is set per link" crc_setting
check_links "a bad crc value is refused, and the old one stays" bad_crc_values
