#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# MPICH, and Open MPI over UCX, with two ranks on each of two hosts.
# guest: uml
# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/lib/mpi.sh
source "$selftests/lib/mpi.sh"
require mpiexec.mpich mpiexec.openmpi unshare

all_ranks_pass()
{
	"$1" 2 checks "$2" | tee "$tmp/report"
	expect 4 grep -c "^rank . ok" "$tmp/report"
}

pair_up weft_roce weft_roce
mpi_hosts_up
for mpi in mpich openmpi; do
	for kind in point-to-point collective one-sided; do
		timeout=300 check "$mpi: $kind" carries $((1 << 20)) all_ranks_pass $mpi $kind
	done
done
