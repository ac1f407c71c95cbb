// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Whose sockets weft's are, and what a cgroup's BPF programs may do to them. */
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/kernel.h"
#include "lib/peer/network.h"
#include "lib/peer/sock.h"
#include "lib/verbs.h"

#define ROOT "/run/weft-cgroups"
#define GROUP ROOT "/weft-tenant"
#define UNSENT (256 << 10)

static void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	expect_eq(write(fd, text, strlen(text)), strlen(text));
	close(fd);
}

static void remove_groups(const void *unused __attribute__((__unused__)))
{
	rmdir(GROUP);
	expect_ok(umount(ROOT));
	expect_ok(rmdir(ROOT));
}

static void mount_groups(void)
{
	expect_ok(mkdir(ROOT, 0755));
	expect_ok(mount("cgroup2", ROOT, "cgroup2", 0, NULL));
	defer(remove_groups, "", 1);
}

static long charged(void)
{
	return kernel_figure(GROUP "/memory.stat", "sock ");
}

/* Either end may be the one that dials, and the other's socket is not moved. */
static void test_charged(void)
{
	struct pair pair;

	mount_groups();
	write_file(ROOT "/cgroup.subtree_control", "+memory");
	expect_ok(mkdir(GROUP, 0755));
	network_sysctl(HOST_A, "tcp_wmem", "4096 1000000 1000000");
	network_sysctl(HOST_B, "tcp_wmem", "4096 1000000 1000000");
	write_file(GROUP "/cgroup.procs", "0");
	pair = pair_connect(NULL);
	write_file(ROOT "/cgroup.procs", "0");
	expect(strstr(host_output(HOST_A, "exec ss -Htn --cgroup"),
		      "/weft-tenant") ||
	       (!pair.client->id &&
		strstr(host_output(HOST_B, "exec ss -Htn --cgroup"),
		       "/weft-tenant")));

	host_netem(HOST_A, "loss 100%");
	host_netem(HOST_B, "loss 100%");
	post_send(pair.client, buffer_new(pair.client, UNSENT), 0);
	post_send(pair.server, buffer_new(pair.server, UNSENT), 0);
	/* The kernel adds these figures up every few seconds. */
	for (int tries = 0; tries < 100 && charged() < UNSENT; tries++)
		usleep(100000);
	expect_between(charged(), UNSENT, 4 * UNSENT);
}

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return syscall(SYS_bpf, command, attr, sizeof(*attr));
}

#define MOVE(to, from) { BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0 }
#define SET(to, value) { BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, value }
#define LOAD(to, field)                     \
	{ BPF_LDX | BPF_MEM | BPF_W, to, 1, \
	  offsetof(struct bpf_sock_ops, field), 0 }

/* As a service mesh has: each established socket goes into @map, by its port. */
static int load_sockops(int map)
{
	const struct bpf_insn code[] = {
		LOAD(2, op),
		{ BPF_JMP | BPF_JEQ | BPF_K, 2, 0, 1,
		  BPF_SOCK_OPS_ACTIVE_ESTABLISHED_CB },
		{ BPF_JMP | BPF_JNE | BPF_K, 2, 0, 8,
		  BPF_SOCK_OPS_PASSIVE_ESTABLISHED_CB },
		LOAD(2, local_port),
		{ BPF_STX | BPF_MEM | BPF_W, 10, 2, -4, 0 },
		{ BPF_LD | BPF_IMM | BPF_DW, 2, BPF_PSEUDO_MAP_FD, 0, map },
		{ 0 },
		MOVE(3, 10),
		{ BPF_ALU64 | BPF_ADD | BPF_K, 3, 0, 0, -4 },
		SET(4, BPF_ANY),
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_sock_hash_update },
		SET(0, 1),
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
	};
	static union bpf_attr attr;

	attr.prog_type = BPF_PROG_TYPE_SOCK_OPS;
	attr.insn_cnt = ARRAY_SIZE(code);
	attr.insns = (uintptr_t)code;
	attr.license = (uintptr_t)"Dual BSD/GPL";
	return bpf(BPF_PROG_LOAD, &attr);
}

/* Returns the map. The program is detached when the process exits. */
static int fill_sockhash(void)
{
	static union bpf_attr map = { .map_type = BPF_MAP_TYPE_SOCKHASH,
				      .key_size = 4,
				      .value_size = 4,
				      .max_entries = 64 };
	static union bpf_attr link;
	int fd = bpf(BPF_MAP_CREATE, &map);

	link.link_create.prog_fd = load_sockops(fd);
	link.link_create.target_fd = open(ROOT, O_RDONLY | O_CLOEXEC);
	link.link_create.attach_type = BPF_CGROUP_SOCK_OPS;
	if (bpf(BPF_LINK_CREATE, &link) < 0)
		fail("cannot attach the program: %m");
	return fd;
}

static void test_sockhash(void)
{
	union address from = host_address(HOST_A, AF_INET);
	union address to = host_address(HOST_B, AF_INET);
	static union bpf_attr first;
	struct pair pair;
	uint32_t key;

	mount_groups();
	first.map_fd = fill_sockhash();
	first.next_key = (uintptr_t)&key;
	pair = pair_connect(NULL);
	end_greet(pair.server, pair.client);
	expect(bpf(BPF_MAP_GET_NEXT_KEY, &first) < 0);
	pair_destroy(&pair);

	doing("showing that the program takes other sockets");
	host_enter(HOST_B);
	sock_listen(&to, (struct sock_options){});
	host_enter(HOST_A);
	sock_connect(&from, &to.any, (struct sock_options){});
	expect_ok(bpf(BPF_MAP_GET_NEXT_KEY, &first));
}

static const struct test_case cases[] = {
	{ "charged", test_charged, 0 },
	{ "sockhash", test_sockhash, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
