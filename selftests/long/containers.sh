#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The recipes in docs/install.md, as they are written there, under podman and crun.
# guest: qemu
# afterwards: new guest
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
require crun newuidmap podman rping runuser useradd
[ -n "${WEFT_GUEST:-}" ] || skip_all "it would change this machine's users and podman's settings"

manual=$WEFT_SOURCE/docs/install.md
image=localhost/weft-test
timeout=400

# recipe START: the manual's command that begins so, without sudo.
recipe()
{
	sed -e :join -e '/\\$/{N; s/\\\n//; b join}' "$manual" | grep -m 1 "^    $1" | sed 's/^ *\(sudo \)\?//'
}

as_user()
{
	runuser -u tenant -- env -C / XDG_RUNTIME_DIR=/run/tenant "$@"
}

# The guest has no systemd, and its root cannot hold an overlay.
prepare_podman()
{
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	useradd --create-home --home-dir /run/tenant tenant
	mkdir -p /var/lib/containers
	mount -t tmpfs tmpfs /var/lib/containers
	mount --make-rshared /
	printf '%s\n' '[engine]' 'cgroup_manager = "cgroupfs"' 'events_logger = "none"' \
		>/etc/containers/containers.conf
}

# The image has the provider and a few programs, and no module.
make_image()
{
	local files=(/usr/bin/{rping,sleep,weftctl} /usr/lib/*/libibverbs/libweft-*)

	ldd "${files[@]}" /usr/lib/*/libgcc_s.so.1 | grep -oE '/[^ :]+' | sort -u |
		tar -chf /tmp/image.tar -T - /etc/libibverbs.d/weft.driver
	podman import /tmp/image.tar $image
	as_user podman import /tmp/image.tar $image
}

# serves ADDRESS COMMAND...: COMMAND runs rping as a client of b.
serves()
{
	in_b rping -s -a "$1" -C 3 -V &
	wait_listen b 7174
	"${@:2}" rping -c -a "$1" -C 3 -V -v | expect 3 grep -c "^ping data"
	wait $!
}

# run_recipe START RUNNER COMMAND...
run_recipe()
{
	local line

	line=$(recipe "$1")
	"$2" bash -c "${line/IMAGE/$image} \"\$@\"" - "${@:3}"
}

# pod SUBNET IP_LINK_ARGUMENT...: its netdev and link come after it has started, as
# with a network plugin.
pod()
{
	local line pid

	line=$(recipe "sudo podman run")
	line=${line/--network host/--network none --detach --name pod}
	bash -c "${line/IMAGE/$image} sleep 1000"
	pid=$(podman inspect --format '{{.State.Pid}}' pod)
	ip link add eth0 index $((200 + $1)) netns "$pid" "${@:2}"
	nsenter --net --target "$pid" ip -batch - <<-END
		address add 192.0.2.$1/24 dev eth0
		link set eth0 up
	END
	[ "${*: -1}" != pod-port ] || ip link set pod-port master switch up
	prints 1 "namespace: *" podman exec pod weftctl doctor
	line=$(recipe "sudo nsenter")
	bash -c "${line/PID/$pid}"
	wait_for 20 link_is_active weft1
	prints 0 "No problem found." podman exec pod weftctl doctor
	serves "$ip_b" podman exec pod
	(($(link_counter weft1 sent_bytes) > 0))
	podman rm --force --time 0 pod
	wait_for 60 test ! -e /sys/class/infiniband/weft1
}

# Each ID of the user's namespace would otherwise have an allowance of its own.
shares_allowance()
{
	as_user WEFT_OWN_NAMESPACE=1 podman unshare "$programs/misuse/pinning" 'allowance/bounded*' |
		grep "^ok 1 "
}

at_home=a pair_up weft weft
prepare_podman
check "an image is made" make_image
check "root's container, on the host's network" serves "$ip_b" run_recipe "sudo podman run" command
check "an ordinary user's" serves "$ip_b" run_recipe "podman run" as_user
check "a user's IDs share one allowance for rings" shares_allowance
check "a pod with a macvlan" pod 11 link "$dev_a" type macvlan
check "a pod with an ipvlan" pod 12 link "$dev_a" type ipvlan mode l2
ip link add switch up type bridge
ip link set "$dev_a" master switch
check "a pod with a veth" pod 13 type veth peer name pod-port
ip link delete switch
