// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the counters, "rdma resource" and weftctl's probe say of a known peer. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/peer/rig.h"

enum {
	SENT_MESSAGES,
	SENT_BYTES,
	RECEIVED_MESSAGES,
	RECEIVED_BYTES,
	CONNECTS,
	ACCEPTS,
	SETUP_FAILURES,
	CONNECTION_FAILURES,
	CRC_ERRORS,
	SENT_TERMINATES,
	RECEIVED_TERMINATES,
	RECEIVE_WAITS,
	RECONNECTS,
	COUNTERS
};

static const char *const names[COUNTERS] = {
	"sent_messages",
	"sent_bytes",
	"received_messages",
	"received_bytes",
	"connects",
	"accepts",
	"setup_failures",
	"connection_failures",
	"crc_errors",
	"sent_terminates",
	"received_terminates",
	"receive_waits",
	"reconnects",
};

static long marks[COUNTERS];

static long shown_value(const char *shown, const char *name)
{
	char key[32];

	snprintf(key, sizeof(key), " %s ", name);
	return atol((char *)expect_ptr(strstr(shown, key)) + strlen(key));
}

/* Every counter has risen by just this much since the last call. */
#define expect_rise(...)                                     \
	do {                                                 \
		const long rise[COUNTERS] = { __VA_ARGS__ }; \
		check_rise(HERE, rise);                      \
	} while (0)

static void check_rise(const char *where, const long *rise)
{
	const char *shown = host_output(WEFT_HOST,
					"exec rdma statistic show link %s/1",
					host_link(WEFT_HOST));

	for (int i = 0; i < COUNTERS; i++) {
		long now = shown_value(shown, names[i]);

		if (rise)
			check_eq(where, names[i], now - marks[i], rise[i]);
		marks[i] = now;
	}
}

static void mark(void)
{
	check_rise(HERE, NULL);
}

/* No later case is to count this connection's end. */
static void close_in_order(struct rig *rig)
{
	close(rig->peer->fd);
	expect_cm_event(rig->weft, RDMA_CM_EVENT_DISCONNECTED);
}

static void test_set_up(void)
{
	struct rig *rig;

	mark();
	rig = rig_connect(test_arg());
	exchange_sends(rig);
	close_in_order(rig);
	expect_eq(link_counter(WEFT_HOST, "connects") - marks[CONNECTS],
		  test_arg() == PEER_RESPONDS);
	expect_eq(link_counter(WEFT_HOST, "accepts") - marks[ACCEPTS],
		  test_arg() == PEER_INITIATES);
	expect_eq(link_counter(WEFT_HOST, "connection_failures"),
		  marks[CONNECTION_FAILURES]);
}

static struct rig *settled_rig(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);

	exchange_sends(rig);
	mark();
	return rig;
}

static void test_traffic(void)
{
	struct rig *rig = settled_rig();

	weft_sends(rig, 5000);
	expect_rise([SENT_MESSAGES] = 1, [SENT_BYTES] = 5000);
	weft_writes(rig, 70001);
	expect_rise([SENT_MESSAGES] = 1, [SENT_BYTES] = 70001);
	peer_sends(rig, 3000);
	expect_rise([RECEIVED_MESSAGES] = 1, [RECEIVED_BYTES] = 3000);
	weft_reads(rig, 4000);
	expect_rise([SENT_MESSAGES] = 1, [RECEIVED_MESSAGES] = 1,
		    [RECEIVED_BYTES] = 4000);
	peer_reads(rig, 6000);
	expect_rise([SENT_MESSAGES] = 1, [SENT_BYTES] = 6000,
		    [RECEIVED_MESSAGES] = 1);
	close_in_order(rig);
	expect_rise(0);
}

static void test_wait(void)
{
	struct buffer *sink;
	struct rig *rig;

	weft_set("receive_wait_ms", "600000");
	rig = settled_rig();
	sink = buffer_new(rig->weft, 10);
	peer_send(rig->peer, pattern(10, 1), 10);
	expect_no_completion(rig->weft, 200 * slowdown());
	post_recv(rig->weft, sink);
	expect_received(rig->weft, sink, 10, 1);
	close_in_order(rig);
	expect_rise([RECEIVED_MESSAGES] = 1, [RECEIVED_BYTES] = 10,
		    [RECEIVE_WAITS] = 1);
}

static void test_bad_crc(void)
{
	struct rig *rig = settled_rig();

	/* Without its sum, the field is zero. */
	rig->peer->out.crc = false;
	peer_write(rig->peer, 1, 0, "", 0);
	expect_terminate(rig->peer, CAUSE(LAYER_MPA, 0, 2));
	close_in_order(rig);
	expect_rise([SENT_MESSAGES] = 1, [CRC_ERRORS] = 1,
		    [SENT_TERMINATES] = 1, [CONNECTION_FAILURES] = 1);
}

static void test_terminated(void)
{
	struct rig *rig = settled_rig();

	peer_terminate(rig->peer, CAUSE(LAYER_RDMAP, 0, 0));
	expect_cm_event(rig->weft, RDMA_CM_EVENT_DISCONNECTED);
	expect_rise([RECEIVED_MESSAGES] = 1, [RECEIVED_TERMINATES] = 1,
		    [CONNECTION_FAILURES] = 1);
}

static void test_failed_set_up(void)
{
	struct rig *rig;

	mark();
	rig = rig_open(PEER_RESPONDS);
	peer_hear(rig->peer);
	sock_send(rig->peer->fd, "HTTP/1.1 400 Bad Request", 24);
	expect(wait_cm_event(rig->weft, PATIENCE_MS));
	expect_rise([SETUP_FAILURES] = 1);
}

static void expect_text(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail("no '%s' in: %s", part, text);
}

static void test_resource(void)
{
	bool t3 = test_arg() == MODEL_T3;
	struct rig *rig = rig_connect(PEER_RESPONDS,
				      .profile = &profiles[test_arg()],
				      .weft.ird = 12, .weft.ord = 100);
	const char *shown =
		host_output(WEFT_HOST, "exec rdma -dd resource show qp link %s",
			    host_link(WEFT_HOST));

	expect_text(shown, "transport socket ");
	expect_text(shown, t3 ? "mpa_revision 1 " : "mpa_revision 2 ");
	expect_text(shown, "crc on ");
	expect_text(shown, "frames mss ");
	expect_text(shown, "ird 12 ");
	expect_text(shown, t3 ? "ord 8 " : "ord 32 ");
	close_in_order(rig);
}

static FILE *start_probe(int *listener)
{
	union address address = host_address(PEER_HOST, AF_INET);
	char command[128];

	host_enter(PEER_HOST);
	*listener = sock_listen(&address, (struct sock_options){});
	snprintf(command, sizeof(command),
		 "exec weftctl probe $ip_b %u timeout %d 2>&1",
		 ntohs(address.v4.sin_port), 2 * slowdown());
	host_enter(WEFT_HOST);
	return expect_ptr(popen(command, "r"));
}

static void expect_probed(FILE *probe, int status, const char *text)
{
	char line[256] = "";

	expect_ptr(fgets(line, sizeof(line), probe));
	expect_text(line, text);
	expect_eq(WEXITSTATUS(pclose(probe)), status);
}

static void test_probe(void)
{
	static const char *const reports[MODELS] = {
		[MODEL_T3] =
			"answer accepted mpa_revision 1 crc on markers off\n",
		[MODEL_T4_MARKERS] =
			"2 crc on markers on rtr read ird 32 ord 32\n",
		[MODEL_X722] = "2 crc on markers off rtr read ird 63 ord 127\n",
		[MODEL_MARVELL] =
			"2 crc on markers off rtr read,write,send ird 32 ord 32\n",
		[MODEL_NETEFFECT] =
			"2 crc on markers off rtr read,send ird 64 ord 127\n",
		[MODEL_WINDOWS] =
			"1 crc on markers off private_data 0000000000000010\n",
	};
	int listener;
	FILE *probe = start_probe(&listener);
	struct peer *peer;

	for (;;) {
		peer = peer_new(sock_accept(listener), &profiles[test_arg()],
				false);
		peer_hear(peer);
		if (peer_would_reply(peer))
			break;
		sock_reset(peer->fd);
	}
	peer_say(peer, peer_reply(peer));
	expect_probed(probe, 0, reports[test_arg()]);
}

static const struct {
	const char *bytes;
	size_t size;
	bool hangs_up;
	int status;
	const char *report;
} oddities[] = {
	{ REPLY_KEY "\x20\x02\x00\x01!", 21, false, 0, "answer rejected" },
	{ "SSH-2.0-OpenSSH_9.2\r\n", 21, false, 1, "not in MPA" },
	{ REPLY_KEY "\x00\x02\xff\xff", 20, false, 1,
	  "bad private data length" },
	{ REPLY_KEY, 16, true, 1, "hung up within its reply" },
	{ "", 0, false, 1, "no MPA reply comes" },
};

static void test_probe_oddity(void)
{
	int listener;
	FILE *probe = start_probe(&listener);
	int fd = sock_accept(listener);

	start_receive(fd, REQUEST_KEY);
	if (oddities[test_arg()].size)
		sock_send(fd, oddities[test_arg()].bytes,
			  oddities[test_arg()].size);
	if (oddities[test_arg()].hangs_up)
		close(fd);
	expect_probed(probe, oddities[test_arg()].status,
		      oddities[test_arg()].report);
}

static const struct test_case cases[] = {
	BOTH_ROLES("counters/set-up", test_set_up),
	{ "counters/traffic", test_traffic, 0 },
	{ "counters/wait", test_wait, 0 },
	{ "counters/bad-crc", test_bad_crc, 0 },
	{ "counters/terminated", test_terminated, 0 },
	{ "counters/failed-set-up", test_failed_set_up, 0 },
	{ "resource/t3", test_resource, MODEL_T3 },
	{ "resource/t4", test_resource, MODEL_T4 },
	{ "probe/t3", test_probe, MODEL_T3 },
	{ "probe/t4-markers", test_probe, MODEL_T4_MARKERS },
	{ "probe/x722", test_probe, MODEL_X722 },
	{ "probe/marvell", test_probe, MODEL_MARVELL },
	{ "probe/neteffect", test_probe, MODEL_NETEFFECT },
	{ "probe/windows", test_probe, MODEL_WINDOWS },
	{ "probe/rejection", test_probe_oddity, 0 },
	{ "probe/other-protocol", test_probe_oddity, 1 },
	{ "probe/bad-length", test_probe_oddity, 2 },
	{ "probe/cut-short", test_probe_oddity, 3 },
	{ "probe/silence", test_probe_oddity, 4 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
