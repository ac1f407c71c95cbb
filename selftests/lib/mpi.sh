# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
# MPI jobs over the pair. Each host also has its own name and IPC namespace, or its
# ranks would reach the other's through shared memory.

# mpi_hosts_up: after the pair is up. The hosts are named by their addresses.
mpi_hosts_up()
{
	local end address link

	for end in a b; do
		address=ip_$end link=link_$end
		address=${!address}
		if [ ! -e "$tmp/$address.uts" ]; then
			touch "$tmp/$address".{uts,ipc}
			unshare --uts="$tmp/$address.uts" --ipc="$tmp/$address.ipc" \
				sh -c "echo $address >/proc/sys/kernel/hostname"
			defer umount "$tmp/$address".{uts,ipc}
		fi
		echo "weft-$$-$end" >"$tmp/$address.net"
		echo "${!link:+${!link}:1}" >"$tmp/$address.device"
	done
	# In ssh's place. Launchers put their options first, and quote for a shell.
	cat >"$tmp/ssh" <<-END
		#!/bin/bash
		while [[ \$1 == -* ]]; do shift; done
		exec ip netns exec \$(<$tmp/\$1.net) nsenter --uts=$tmp/\$1.uts \\
			--ipc=$tmp/\$1.ipc sh -c "\${*:2}"
	END
	# Every namespace sees both links, so each rank names its own, or its netdev.
	cat >"$tmp/rank" <<-END
		#!/bin/bash
		device=\$(<$tmp/\$HOSTNAME.device)
		UCX_NET_DEVICES=\${device:-$dev_a,$dev_b} exec "\$@"
	END
	chmod +x "$tmp/ssh" "$tmp/rank"
}

# mpich RANKS_PER_HOST PROGRAM [ARGUMENT...]
mpich()
{
	"$tmp/ssh" "$ip_a" mpiexec.mpich -launcher rsh -launcher-exec "$tmp/ssh" \
		-hosts "$ip_a,$ip_b" -ppn "$1" -n $((2 * $1)) \
		"$tmp/rank" "$programs/mpi/$2.mpich" "${@:3}"
}

# under_openmpi RANKS_PER_HOST COMMAND...
under_openmpi()
{
	"$tmp/ssh" "$ip_a" mpiexec.openmpi --allow-run-as-root --bind-to none \
		--prtemca plm_ssh_agent "$tmp/ssh" --host "$ip_a:$1,$ip_b:$1" -n $((2 * $1)) \
		--mca pml ucx --mca osc ucx "$tmp/rank" "${@:2}"
}

# openmpi RANKS_PER_HOST PROGRAM [ARGUMENT...]
openmpi()
{
	under_openmpi "$1" "$programs/mpi/$2.openmpi" "${@:3}"
}
