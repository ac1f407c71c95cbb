# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034,SC2154
# How boot starts a guest in User-Mode Linux. qemu.sh is the other kind of machine.

boot_tries=1
# unshare passes no signal on, and takes the guest with it only if it is killed.
stop_signal=KILL
output_tty=/dev/tty1

describe_machine()
{
	append+=" mem=${MEMORY:-2G} ncpus=${CPUS:-1} seccomp=on uml_dir=/tmp"
	append+=" rootfstype=hostfs ro init=$here/uml-init weft_dir=$dir"
	append+=" con=null con0=null,fd:3"
	if [ -n "$command" ]; then
		append+=" con1=null,fd:4"
	else
		append+=" con1=fd:0,fd:5"
	fi
	[ "$kernel" != uml ] || export WEFT_SLOWDOWN=3
}

# Each process of the guest is one of the host's, so the guest gets a PID
# namespace that ends them all. Its memory is a file in a /tmp of its own. UML
# finds the top of its stack from the environment, which must not be empty.
# With WEFT_CPU_CLOCK, the guest finds its CPU time in a file.
run_machine()
{
	local uid gid groups as_user=()

	if [ -n "${WEFT_HOST_USER:-}" ]; then
		IFS=: read -r uid gid groups <<<"$WEFT_HOST_USER"
		as_user=(/usr/bin/setpriv --reuid="$uid" --regid="$gid" --groups="$groups")
	fi
	# shellcheck disable=SC2016,SC2086 # For the inner shell; one word per option.
	exec unshare --mount --propagation unchanged --net --pid --kill-child sh -ec '
		mount -t tmpfs -o size=100% tmpfs /tmp
		if [ -n "${WEFT_CPU_CLOCK:-}" ]; then
			mount -t proc proc /proc
			/src/scripts/vm/cpu-clock "$0/cpu-clock" &
		fi
		env -i TMPDIR=/tmp "$@"' "$dir" "${as_user[@]}" "/kernels/$kernel/vmlinuz" $append \
		3>"$dir/console" 4>>"$dir/output" 5>&1 >&2
}
