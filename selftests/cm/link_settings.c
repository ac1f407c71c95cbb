// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each setting's values, and those effects that a consumer or ss can see. */
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "lib/cm/steps.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const struct setting {
	const char *name, *usual;
	const char *const *good;
	const char *const *bad;
} settings[] = {
	{ "crc", "on", WORDS("off"), WORDS("1", "of") },
	{ "extensions", "on", WORDS("off"), WORDS("0", "auto") },
	{ "markers", "off", WORDS("on"), WORDS("yes", "on,off") },
	{ "offload", "auto", WORDS("off"), WORDS("on", "t3") },
	{ "frames", "auto", WORDS("mss", "large"), WORDS("on", "1460") },
	{ "immediate", "auto", WORDS("first", "last"), WORDS("both") },
	{ "rtr", "read,write",
	  WORDS("none", "read", "write", "send", "read,write,send"),
	  WORDS("read,", ",read", "read,none", "read write", "read,atomic") },
	{ "mpa_revision", "2", WORDS("1"), WORDS("0", "3", "1.0") },
	{ "assumed_reads", "8", WORDS("1", "128"), WORDS("0", "129", "0x10") },
	{ "setup_timeout_ms", "10000", WORDS("100", "60000"),
	  WORDS("99", "60001", "500ms") },
	{ "peer_timeout_ms", "30000", WORDS("0", "3600000"), WORDS("3600001") },
	{ "close_timeout_ms", "60000", WORDS("100", "3600000"),
	  WORDS("99", "3600001") },
	{ "receive_wait_ms", "2000", WORDS("0", "3600000"), WORDS("3600001") },
	{ "rendezvous_port", "4791", WORDS("1024", "65535"),
	  WORDS("0", "1023", "65536") },
	{ "congestion", "default", WORDS("reno"),
	  WORDS("a-name-too-long-for-tcp") },
};

static void expect_value(enum host host, const char *name, const char *want)
{
	const char *got = link_get(host, name);

	if (strcmp(got, want))
		fail("%s is '%s', not '%s'", name, got, want);
}

static void expect_refused(const char *name, const char *const *values)
{
	const char *kept = link_get(HOST_A, name);

	for (; *values; values++) {
		doing("setting %s to '%s'", name, *values);
		expect_eq(link_set(HOST_A, name, *values), EINVAL);
		expect_value(HOST_A, name, kept);
	}
}

static void test_defaults(void)
{
	char pattern[128];
	glob_t files;

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		expect_value(HOST_A, settings[i].name, settings[i].usual);
	doing("looking for settings that this test does not know");
	snprintf(pattern, sizeof(pattern), "/sys/class/infiniband/%s/weft/*",
		 host_link(HOST_A));
	expect_ok(glob(pattern, 0, NULL, &files));
	expect_eq(files.gl_pathc, ARRAY_SIZE(settings));
}

static void test_good_values(void)
{
	const struct setting *setting = settings;

	for (; setting < settings + ARRAY_SIZE(settings); setting++) {
		expect_value(HOST_A, setting->name, setting->usual);
		for (const char *const *good = setting->good; *good; good++) {
			doing("setting %s to '%s'", setting->name, *good);
			expect_ok(link_set(HOST_A, setting->name, *good));
			expect_value(HOST_A, setting->name, *good);
		}
		expect_value(HOST_B, setting->name, setting->usual);
	}
}

static void test_bad_values(void)
{
	const struct setting *setting = settings;

	for (; setting < settings + ARRAY_SIZE(settings); setting++) {
		/* Or a fall back to the default would go unseen. */
		expect_ok(link_set(HOST_A, setting->name, *setting->good));
		expect_refused(setting->name, setting->bad);
		expect_refused(setting->name, WORDS("", "-1", "4294967297"));
	}
}

static void test_spelling(void)
{
	expect_ok(link_set(HOST_A, "rtr", " Send , READ "));
	expect_value(HOST_A, "rtr", "read,send");
}

/* Every kernel has reno, and few use it. */
static void test_congestion(void)
{
	struct pair before = pair_connect(NULL), after;

	if (strstr(describe_socket(before.client), " reno "))
		skip("reno is this host's default");
	expect_ok(link_set(HOST_A, "congestion", "reno"));
	expect_ok(link_set(HOST_B, "congestion", "reno"));
	after = request(before.listener, NULL);
	accept_request(&after, NULL);
	expect_socket(after.client, " reno ");
	expect_socket(after.server, " reno ");
	expect(!strstr(describe_socket(before.client), " reno "));
}

static void test_peer_timeout(void)
{
	struct buffer *local, *remote;
	struct pair pair;
	int64_t start;

	expect_ok(link_set(HOST_A, "peer_timeout_ms", "1000"));
	pair = pair_connect(NULL);
	local = buffer_new(pair.client, 1);
	remote = buffer_new(pair.server, 1);
	host_netem(HOST_B, "loss 100%");
	start = now_ms();
	if (test_arg()) {
		post_read(pair.client, local, remote, IBV_SEND_SIGNALED);
		expect_status(pair.client, local, IBV_WC_RETRY_EXC_ERR);
	}
	expect_async_event(pair.client, IBV_EVENT_QP_FATAL);
	expect_cm_event(pair.client, RDMA_CM_EVENT_DISCONNECTED);
	expect_between(now_ms() - start, 0, PROMPT_MS);
}

/* The path is cut for more than two thirds of the timeout, and then for good. */
static void test_lost_probes(void)
{
	struct pair pair;
	int64_t start;

	expect_ok(link_set(HOST_A, "peer_timeout_ms", "9000"));
	pair = pair_connect(&(struct pair_options){ .no_greeting = true });
	start = now_ms();
	/* Until all of the set-up has been acknowledged. */
	sleep_ms(500);
	host_netem(HOST_B, "loss 100%");
	expect(!wait_cm_event(pair.client, start + 6700 - now_ms()));
	host_netem(HOST_B, "loss 0%");
	expect(!wait_cm_event(pair.client, 3500));

	end_greet(pair.server, pair.client);
	start = now_ms();
	host_netem(HOST_B, "loss 100%");
	expect_cm_event(pair.client, RDMA_CM_EVENT_DISCONNECTED);
	expect_between(now_ms() - start, 0, 10000);
}

static void test_no_peer_timeout(void)
{
	struct pair pair;

	expect_ok(link_set(HOST_B, "peer_timeout_ms", "0"));
	pair = pair_connect(&(struct pair_options){ .no_greeting = true });
	/* ss shows the keepalive timer only when nothing is in flight. */
	sleep_ms(300);
	expect_socket(pair.client, "keepalive");
	expect(!strstr(describe_socket(pair.server), "keepalive"));
}

static void set_ack_timeout(struct end *end, uint8_t timeout)
{
	expect_ok(rdma_set_option(end->id, RDMA_OPTION_ID,
				  RDMA_OPTION_ID_ACK_TIMEOUT, &timeout,
				  sizeof(timeout)));
}

/* 21 is 275 s, and so a probe after 91 s. 14 is less than the link's own. */
static void test_ack_timeout(void)
{
	struct end *listener = end_listen(HOST_B, AF_INET), *ends[2];
	const uint8_t timeouts[] = { test_arg() ? 14 : 21,
				     test_arg() ? 21 : 14 };

	ends[0] = end_resolve(HOST_A, rdma_get_local_addr(listener->id));
	end_create_qp(ends[0], NULL);
	set_ack_timeout(ends[0], timeouts[0]);
	end_connect(ends[0]);
	ends[1] = end_take_request(listener);
	end_create_qp(ends[1], NULL);
	set_ack_timeout(ends[1], timeouts[1]);
	end_accept(ends[1]);
	expect_cm_event(ends[0], RDMA_CM_EVENT_ESTABLISHED);
	end_greet(ends[0], ends[1]);
	sleep_ms(300);
	for (int i = 0; i < 2; i++) {
		const char *text = describe_socket(ends[i]);
		struct ibv_qp_init_attr init;
		struct ibv_qp_attr attr;

		expect_ok(ibv_query_qp(ends[i]->qp, &attr, IBV_QP_TIMEOUT,
				       &init));
		expect_eq(attr.timeout, timeouts[i]);
		expect(strstr(text, "keepalive,"));
		expect_eq(!!strstr(text, "keepalive,1min"), timeouts[i] == 21);
	}
}

static void test_receive_wait(void)
{
	bool patient = test_arg();
	struct buffer *sink;
	struct pair pair;

	expect_ok(link_set(HOST_B, "receive_wait_ms", patient ? "60000" : "0"));
	pair = pair_connect(&(struct pair_options){ .no_greeting = true });
	sink = buffer_new(pair.server, 1);
	post_send(pair.client, buffer_with(pair.client, 1, 1), 0);
	/* Either side of the default. */
	expect_eq(wait_cm_event(pair.server, patient ? 2200 : 1900), !patient);
	post_recv(pair.server, sink);
	expect_status(pair.server, sink,
		      patient ? IBV_WC_SUCCESS : IBV_WC_WR_FLUSH_ERR);
}

/* Without a sign from the client, the server's first Send has to wait. */
static void test_rtr(void)
{
	static const char *const types[] = { "none", "send", "write", "read" };
	struct buffer *sink;
	struct pair pair;

	expect_ok(link_set(HOST_A, "rtr", types[test_arg()]));
	pair = pair_connect(&(struct pair_options){ .no_greeting = true });
	sink = buffer_new(pair.client, 1);
	post_recv(pair.client, sink);
	post_send(pair.server, buffer_with(pair.server, 1, 1), 0);
	if (!test_arg()) {
		expect_no_completion(pair.client, QUIET_MS);
		post_write(pair.client, buffer_new(pair.client, 1),
			   buffer_new(pair.server, 1), 0);
	}
	expect_received(pair.client, sink, 1, 1);
}

/* The client falls back, which shows in the depths that the server assumes. */
static void test_revision_1_server(void)
{
	struct pair pair;

	expect_ok(link_set(HOST_B, "mpa_revision", "1"));
	pair = request(end_listen(HOST_B, AF_INET),
		       &(struct end_options){ .ord = 2 });
	expect_eq(pair.server->event.responder_resources, 8);
	accept_request(&pair, NULL);
	exercise(&pair);
	expect(!wait_cm_event(pair.listener, 0));
}

static const struct test_case cases[] = {
	{ "defaults", test_defaults, 0 },
	{ "good-values", test_good_values, 0 },
	{ "bad-values", test_bad_values, 0 },
	{ "spelling", test_spelling, 0 },
	{ "congestion", test_congestion, 0 },
	{ "peer-timeout/idle", test_peer_timeout, false },
	{ "peer-timeout/busy", test_peer_timeout, true },
	{ "peer-timeout/off", test_no_peer_timeout, 0 },
	{ "peer-timeout/client-asks-for-more", test_ack_timeout, false },
	{ "peer-timeout/server-asks-for-more", test_ack_timeout, true },
	{ "receive-wait/none", test_receive_wait, false },
	{ "receive-wait/long", test_receive_wait, true },
	{ "rtr/none", test_rtr, 0 },
	{ "rtr/send", test_rtr, 1 },
	{ "rtr/write", test_rtr, 2 },
	{ "rtr/read", test_rtr, 3 },
	{ "revision-1-server", test_revision_1_server, 0 },
	{ "peer_timeout_ms/lost-probes", test_lost_probes, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
