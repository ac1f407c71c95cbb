// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The limits on a socket that goes on delivering after its QP has gone. */
#include <stdlib.h>
#include <unistd.h>

#include "lib/peer/rig.h"

#define SIZE 60000
#define PROMPT_MS 3000

/* The peer has a small window, and reads nothing yet. */
static struct rig *leave_data_behind(void)
{
	struct buffer *source;
	struct rig *rig;
	int64_t start;

	network_sysctl(WEFT_HOST, "tcp_wmem", "4096 1000000 1000000");
	weft_set("frames", "large");
	rig = rig_connect(PEER_RESPONDS, .receive_buffer = 4096);
	rig->peer->most_fpdu = FRAME_ROOM;
	source = buffer_with(rig->weft, SIZE, 1);
	post_send(rig->weft, source, IBV_SEND_SIGNALED);
	expect_done(rig->weft, source, IBV_WC_SEND);
	start = now_ms();
	rdma_destroy_qp(rig->weft->id);
	expect_between(now_ms() - start, 0, PROMPT_MS);
	return rig;
}

static bool has_socket(const struct rig *rig)
{
	return *host_output(WEFT_HOST,
			    "exec ss -Htn state connected exclude time-wait dport :%u",
			    ntohs(rig->peer_address.v4.sin_port));
}

static void expect_socket_gone(const struct rig *rig)
{
	int64_t deadline = now_ms() + PROMPT_MS * slowdown();

	while (has_socket(rig))
		expect(now_ms() < deadline);
}

/* Far more than any socket's buffer would hold. */
static void test_flood(void)
{
	struct rig *rig = leave_data_behind();
	static const uint8_t noise[1 << 16];

	for (int i = 0; i < 256; i++)
		sock_send(rig->peer->fd, noise, sizeof(noise));
	peer_takes_send(rig->peer, SIZE, 1);
	expect_fin(rig->peer->fd);
	close(rig->peer->fd);
	expect_socket_gone(rig);
}

static void test_deadline(void)
{
	int64_t start = now_ms();
	struct rig *rig;

	weft_set("close_timeout_ms", "1500");
	rig = leave_data_behind();
	usleep(1000000);
	expect_socket_gone(rig);
	expect(now_ms() - start >= 1490);
}

static void restore_link(const void *unused __attribute__((__unused__)))
{
	link_add(WEFT_HOST);
}

static void test_link_removal(void)
{
	struct rig *rig = leave_data_behind();
	int64_t start = now_ms();

	link_delete(WEFT_HOST);
	defer(restore_link, "", 1);
	expect_link_gone(WEFT_HOST, start, PROMPT_MS * slowdown());
	peer_takes_send(rig->peer, SIZE, 1);
	expect_fin(rig->peer->fd);
}

static void restore_module(const void *unused __attribute__((__unused__)))
{
	link_add(HOST_A);
	link_add(HOST_B);
}

static void test_module_removal(void)
{
	struct rig *rig = leave_data_behind();
	int64_t start = now_ms();

	link_delete(HOST_A);
	link_delete(HOST_B);
	defer(restore_module, "", 1);
	/* This process's open devices would hold the module. */
	expect_ok(close_range(STDERR_FILENO + 1, rig->peer->fd - 1, 0));
	closefrom(rig->peer->fd + 1);
	host_run(WEFT_HOST, "exec rmmod weft");
	expect_between(now_ms() - start, 0, PROMPT_MS * slowdown());
	peer_takes_send(rig->peer, SIZE, 1);
	expect_fin(rig->peer->fd);
}

static const struct test_case cases[] = {
	{ "flood", test_flood, 0 },
	{ "deadline", test_deadline, 0 },
	{ "removal/link", test_link_removal, 0 },
	{ "removal/module", test_module_removal, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
