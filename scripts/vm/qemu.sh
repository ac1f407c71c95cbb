# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034,SC2154
# How boot starts a guest in QEMU. uml.sh is the other kind of machine.

# One emulated boot in about a hundred has spun before reaching user space.
boot_tries=3
stop_signal=TERM
output_tty=/dev/hvc0

# Some hosts offer /dev/kvm and then cannot run a guest. With no root to mount,
# a kernel that runs properly gets as far as a panic.
kvm_works()
{
	[ -r /dev/kvm ] && [ -w /dev/kvm ] && grep -qwE 'vmx|svm' /proc/cpuinfo &&
		[[ $(timeout -s KILL 15 qemu-system-x86_64 -accel kvm -cpu host -m 512 \
			-nodefaults -display none -no-reboot -serial stdio \
			-kernel "/kernels/$kernel/vmlinuz" \
			-append "console=ttyS0 quiet panic=-1" </dev/null 2>&1) == *"mount root"* ]]
}

choose_machine()
{
	append+=" net.ifnames=0 mitigations=off"
	if [ "$(kernel_arch "$kernel")" = arm64 ]; then
		qemu=(qemu-system-aarch64 -machine virt -accel tcg -cpu neoverse-n1 -smp "${CPUS:-2}")
		append+=" console=ttyAMA0 ${SLUB_DEBUG-slub_debug=FZP}"
		return
	fi
	qemu=(qemu-system-x86_64)
	append+=" console=ttyS0 no_timer_check"
	if [ "${ICOUNT:-0}" = 1 ]; then
		# With the fast string features, a copy counts once per byte.
		qemu+=(-accel tcg -cpu "max,-erms,-fsrm" -smp 1 -icount "shift=0,sleep=off")
		return
	fi
	# While one emulated CPU maps a device, QEMU 10.0 can abort, or misdirect
	# another's writes to its APIC. That stops its timer for good, and shows as an
	# RCU stall. So init starts the others, and no test may remap a PCI device.
	append+=" maxcpus=1 noreplace-smp"
	if [ "$kernel" = debug ]; then
		export WEFT_SLOWDOWN=5
		boot_deadline=$((boot_deadline * WEFT_SLOWDOWN))
	else
		append+=" ${SLUB_DEBUG-slub_debug=FZP}"
	fi
	if kvm_works; then
		qemu+=(-accel kvm -cpu host -smp "${CPUS:-2}")
	else
		qemu+=(-accel tcg -cpu max -smp "${CPUS:-2}")
	fi
}

# share TAG FOLDER OPTIONS
share()
{
	qemu+=(-virtfs "local,mount_tag=$1,path=$2,security_model=none,multidevs=remap$3")
}

# cable NUMBER OPTION
cable()
{
	qemu+=(-netdev "stream,id=cable,addr.type=unix,addr.path=$out/cable,$2"
		-device "virtio-net-pci,netdev=cable,romfile=,mac=02:00:00:00:00:0$1")
}

choose_devices()
{
	share root "/export$(guest_root "$kernel")" ,readonly=on
	if [ -n "${WEFT_SYSTEMD:-}" ]; then
		append+=" systemd.unit=guest.service systemd.firstboot=no"
		append+=" systemd.mask=ldconfig.service systemd.mask=timers.target"
		qemu+=(-device "virtio-net-pci,romfile=")
		boot_deadline=400
	else
		share src /src ,readonly=on
	fi
	share out "$out" ""
	qemu+=(-serial "file:$dir/console" -device virtio-serial-pci
		-device "virtconsole,chardev=output")
	if [ -n "$command" ]; then
		qemu+=(-chardev "file,id=output,append=on,path=$dir/output")
	else
		qemu+=(-chardev "stdio,id=output,signal=off")
	fi
	case ${WEFT_ROLE:-} in
	client) cable 1 reconnect-ms=200 ;;
	server) cable 2 server=on ;;
	esac
}

pack_initramfs()
{
	mkdir -p "$dir/files"
	cp -al "$dir/stage" "$dir/files"
	cp "$here/init" "$dir/files"
	cp "/kernels/$kernel/initramfs" "$dir/initramfs"
	(cd "$dir/files" && find . | cpio --quiet -o -H newc) >>"$dir/initramfs"
	rm -r "$dir/files"
}

describe_machine()
{
	choose_machine
	qemu+=(-nodefaults -display none -no-reboot -m "${MEMORY:-2G}"
		-kernel "/kernels/$kernel/vmlinuz" -initrd "$dir/initramfs")
	choose_devices
}

run_machine()
{
	pack_initramfs
	exec "${qemu[@]}" -append "$append"
}
