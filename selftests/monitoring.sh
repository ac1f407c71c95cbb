#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What monitors see of a link: InfiniBand's counters, and the port's rate.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/lib.sh"
require ibv_devinfo prometheus-node-exporter rping

class=$tmp/sys/class/infiniband

# A model of the files that a hardware adapter has, beside the real links.
add_adapter()
{
	local port=$class/adapter0/ports/1

	mkdir -p "$port/counters"
	rm -f "$class"/weft*
	ln -s "/sys/class/infiniband/$link_a" "/sys/class/infiniband/$link_b" "$class"
	echo 1.0 >"$class/adapter0/fw_ver"
	echo "4: ACTIVE" >"$port/state"
	echo "5: LinkUp" >"$port/phys_state"
	echo "100 Gb/sec (4X EDR)" >"$port/rate"
	echo 25 >"$port/counters/port_xmit_data"
}

scrape()
{
	exec 3<>/dev/tcp/127.0.0.1/9100
	printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3
	cat <&3 >"$tmp/metrics"
}

# metric NAME DEVICE
metric()
{
	awk -v name="node_infiniband_$1{device=\"$2\",port=\"1\"}" \
		'$1 == name { printf "%d\n", $2; found = 1 } END { exit !found }' "$tmp/metrics"
}

exporter_listens()
{
	[ -n "$(ss -Hltn "sport = :9100")" ]
}

exported()
{
	local sent

	rping_pair "$ip_b" 7174 5 4000
	sent=$(link_counter "$link_a" sent_bytes)
	((sent >= 20000))
	add_adapter
	prometheus-node-exporter --path.sysfs="$tmp/sys" --collector.disable-defaults \
		--collector.infiniband --web.listen-address=127.0.0.1:9100 &
	wait_for 60 exporter_listens
	scrape
	grep -F 'node_scrape_collector_success{collector="infiniband"} 1' "$tmp/metrics"
	expect 100 metric port_data_transmitted_bytes_total adapter0
	expect $((sent / 4 * 4)) metric port_data_transmitted_bytes_total "$link_a"
	expect $((sent / 4 * 4)) metric port_data_received_bytes_total "$link_b"
	expect "$(link_counter "$link_a" sent_messages)" metric port_packets_transmitted_total "$link_a"
	expect 0 metric port_discards_transmitted_total "$link_a"
	expect 0 metric port_errors_received_total "$link_b"

	"$@"
	in_a ip link set "$dev_a" down
	scrape
	expect 1 metric link_downed_total "$link_a"
	expect 100 metric port_data_transmitted_bytes_total adapter0
}

refused_connect()
{
	in_a rping -c -a "$ip_b" -p 7175 -C 1 || true
	scrape
	expect 1 metric port_discards_transmitted_total "$link_a"
}

has_dropped()
{
	(($(link_counter "$link_b" dropped_malformed) == 1))
}

malformed_datagram()
{
	in_a bash -c "echo nonsense >/dev/udp/$ip_b/$(link_get "$link_b" datagram_port)"
	wait_for 20 has_dropped
	scrape
	expect 1 metric port_errors_received_total "$link_b"
}

rate_is()
{
	[[ $(<"/sys/class/infiniband/$1/ports/1/rate") == "$2 Gb/sec"* ]]
}

follows_bond()
{
	ip -n "$ns_a" -batch - <<-END
		link add bond up type bond mode balance-rr
		link add port0 type veth peer name far0
		link add port1 type veth peer name far1
		link set far0 up
		link set far1 up
		link set port0 master bond
	END
	in_a rdma link add "bond$$" type weft netdev bond
	wait_for 20 link_is_active "bond$$"
	rate_is "bond$$" 10
	in_a ip link set port1 master bond
	rate_is "bond$$" 20
	in_a ip link set port1 nomaster
	rate_is "bond$$" 10
	in_a ip link delete bond
}

# asking_is_quiet TYPE: a dummy cannot be asked its speed, and a bridge does not know.
asking_is_quiet()
{
	local before

	in_a ip link add speedless up type "$1"
	in_a rdma link add "$1$$" type weft netdev speedless
	before=$(dmesg | grep -c speedless || true)
	for _ in {1..20}; do
		rate_is "$1$$" 2.5
	done
	ibv_devinfo -d "$1$$"
	[ "$(dmesg | grep -c speedless)" = "$before" ]
	in_a ip link delete speedless
}

pair_up weft weft
check "node_exporter shows weft beside another adapter" exported refused_connect
check "the rate follows a bond's ports" follows_bond
for type in dummy bridge; do
	check "asking for the rate of an empty $type logs nothing" asking_is_quiet $type
done
pair_up weft_roce weft_roce
check "node_exporter shows weft_roce beside another adapter" exported malformed_datagram
