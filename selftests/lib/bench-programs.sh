# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034,SC2154
# The benchmark's cases that run other people's programs.

# shellcheck source=selftests/lib/nvme.sh
source "$selftests/lib/nvme.sh"

# NAME, and a command that prints nanoseconds per message or I/O.
program_table='
perftest-write-bw   perftest_figure ib_write_bw 65536 300
perftest-read-bw    perftest_figure ib_read_bw 65536 300
perftest-write-lat  perftest_figure ib_write_lat 64 3000
perftest-read-lat   perftest_figure ib_read_lat 64 3000
perftest-send-lat   perftest_figure ib_send_lat 64 3000
nvme-read-4K        fio_figure randread 4k 600
nvme-read-4K-alone  fio_figure randread 4k 2000 1
nvme-write-4K       fio_figure randwrite 4k 600
nvme-read-128K      fio_figure randread 128k 128
nvme-write-128K     fio_figure randwrite 128k 128
'

# perftest_figure PROGRAM SIZE COUNT: both ends spin. The figure is the typical
# latency in microseconds, or the rate in millions per second.
perftest_figure()
{
	local options=(-R -F -p 18515 -s "$2" -n "$3")

	client_server 18515 "$1" -d "$link_b" "${options[@]}" --bind_source_ip "$ip_b" -- \
		"$1" -d "$link_a" "${options[@]}" "$ip_b" |
		awk -v size="$2" -v program="$1" '
			$1 == size && $5 > 0 { figure = program ~ /lat$/ ? $5 * 1000 : 1000 / $5 }
			END { printf "%d\n", figure; exit !figure }'
}

# fio_figure PATTERN SIZE COUNT [DEPTH]: field 8 is the reads per second, and 49
# the writes.
fio_figure()
{
	fio --name=bench --filename="$(nvme_disk)" --ioengine=libaio --direct=1 --thread \
		--iodepth="${4:-32}" --rw="$1" --bs="$2" --number_ios="$3" --minimal |
		awk -F';' '{ printf "%d\n", 1e9 / ($8 + $49) }'
}

# run_programs COLUMN CASE...
run_programs()
{
	local name

	for name in "${@:2}"; do
		# shellcheck disable=SC2046 # Its words.
		record "$1" "$name" median $(row "$program_table" "$name")
	done
}

# measure_storage COLUMN CASE...: the column "tcp" is NVMe/TCP.
measure_storage()
{
	local transport=rdma

	(($# > 1)) || return 0
	[ "$column_driver" != tcp ] || transport=tcp
	nvme_require $transport
	at_home=ab set_up_column "$1"
	head -c ${disk_mib}M /dev/zero >"$tmp/disk"
	check "$1: NVMe connects" nvme_up $transport "$ip_b" "$tmp/disk"
	run_programs "$@"
	nvme_down
}

# measure_programs COLUMN CASES
# shellcheck disable=SC2046 # One word per case.
measure_programs()
{
	set_mtu 1500
	[ "$column_driver" = tcp ] || run_programs "$1" $(choose_rows "$2" 'perftest-*')
	measure_storage "$1" $(choose_rows "$2" 'nvme-*')
}
