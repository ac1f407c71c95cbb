# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034,SC2154
# The benchmark's cases for UD and MPI, which need a RoCE device, in instructions.

# shellcheck source=selftests/lib/mpi.sh
source "$selftests/lib/mpi.sh"

# NAME, and a command that prints nanoseconds per message.
roce_table='
ud-send-1K          ud_figure stream
ud-round-trip-64    ud_figure round-trip
mpi-1M              mpi_figure stream 1048576 8
mpi-round-trip-64   mpi_figure round-trip 64 200
'

figure_of()
{
	"$@" | grep -oP 'ns_per_message=\K[0-9]+'
}

ud_figure()
{
	median figure_of "$programs/measure/datagrams" "$1"
}

# The program takes its own median, since MPI is slow to start. rxe does not
# tell UCX a datagram's IP version, so UCX must not check its address.
mpi_figure()
{
	[ "$column_driver" != rxe ] || local -x UCX_UD_VERBS_ETH_DGID_CHECK=n
	figure_of mpich 1 cost "$@" >"$tmp/median"
}

# measure_roce COLUMN CASES: the column "tcp" is MPI over TCP, and has no UD.
measure_roce()
{
	local name

	[[ $column_driver == @(tcp|rxe|weft_roce) ]] || return 0
	set_mtu 1500
	mpi_hosts_up
	for name in $2; do
		# shellcheck disable=SC2046 # Its words.
		[[ $column_driver == tcp && $name == ud-* ]] ||
			record "$1" "$name" $(row "$roce_table" "$name")
	done
}
