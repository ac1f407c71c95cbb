#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# NVMe-oF through resets and unloading, on a shared receive queue, on weft_roce
# beside NVMe/TCP, and with siw at either end.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/nvme.sh
source "$selftests/lib/nvme.sh"
require tc
nvme_require rdma tcp

# Writing the parameter fails once the module is loaded.
reload_target()
{
	modprobe -r nvmet-rdma
	modprobe nvmet-rdma "$@"
}

has_srq()
{
	[ -n "$(rdma resource show srq dev "$link_b")" ]
}

is_live()
{
	[ "$(<"$(nvme_controller)/state")" = live ]
}

has_sent()
{
	(($(carried a) >= $1))
}

reset_controller()
{
	echo 1 >"$(nvme_controller)/reset_controller"
}

# The target drops its connections, with commands in flight, and listens again.
restart_port()
{
	rm "$nvmet_port/subsystems/$nvme_nqn"
	ln -s "$nvmet_subsystem" "$nvmet_port/subsystems"
}

# survives COMMAND: it is run early in fio's writing.
survives()
{
	local qps sent

	echo 1 >"$(nvme_controller)/reconnect_delay"
	qps=$(qp_numbers) sent=$(carried a)
	fio_verify "$(nvme_disk)" --loops=2 &
	wait_for 60 has_sent $((sent + (1 << 20)))
	"$1"
	wait $!
	wait_for 30 is_live
	refused same_qps "$qps"
}

module_goes_under_fio()
{
	local sent start

	sent=$(carried a)
	fio_verify "$(nvme_disk)" --loops=1000 &
	wait_for 60 has_sent $((sent + (1 << 20)))
	start=$SECONDS
	rmmod "$driver"
	((SECONDS - start <= 5 * slowdown)) || fail "it took $((SECONDS - start)) s"
	refused wait $!
	refused nvme_controller
}

tcp_subsystem=$configfs/nvmet/subsystems/$nvme_nqn-tcp
tcp_port=$configfs/nvmet/ports/1

tcp_port_up()
{
	mkdir "$tcp_subsystem" "$tcp_port"
	echo tcp >"$tcp_port/addr_trtype"
	echo ipv4 >"$tcp_port/addr_adrfam"
	echo "$ip_b" >"$tcp_port/addr_traddr"
	echo "$nvme_port" >"$tcp_port/addr_trsvcid"
	ln -s "$tcp_subsystem" "$tcp_port/subsystems"
	ss -Hltn "sport = :$nvme_port" | grep LISTEN
}

tcp_port_down()
{
	rm "$tcp_port/subsystems/${tcp_subsystem##*/}"
	rmdir "$tcp_port" "$tcp_subsystem"
}

# session TITLE [DISTURBANCE...]
session()
{
	local disturbance

	nvme_cases "$1" rdma
	for disturbance in "${@:2}"; do
		check "$1: fio verifies across $disturbance" survives "$disturbance"
	done
}

at_home=ab
pair_up "$driver" "$driver"
session "$pair_name" reset_controller restart_port
check "$pair_name: the host disconnects" nvme_down

# Shows that the checks themselves are sound.
nvme_cases "NVMe/TCP" tcp
check "NVMe/TCP: the host disconnects" nvme_down

defer reload_target
reload_target use_srq=1
session use_srq reset_controller restart_port
check "use_srq: the target has an SRQ" has_srq
check "use_srq: the host disconnects" nvme_down
reload_target

session "before unloading"
check "the module unloads under fio, which ends" module_goes_under_fio
link_b=
nvme_down

pair_up weft_roce weft_roce
check "NVMe/TCP listens on the same port" tcp_port_up
session "$pair_name" reset_controller restart_port
check "the links have carried it" test "$(link_counter "$link_b" received_bytes)" -gt $((20 << 20))
check "$pair_name: the host disconnects" nvme_down
tcp_port_down

if have_driver siw; then
	for ends in "$driver siw" "siw $driver"; do
		pair_up "${ends% *}" "${ends#* }"
		shield_siw
		session "$pair_name"
		check "$pair_name: the host disconnects" nvme_down
	done
else
	skip "with siw" "this kernel has no siw"
fi
