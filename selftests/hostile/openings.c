// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Start frames that are wrong or never end: RFC 5044 section 7.1.2. */
#include "lib/peer/offence.h"

/* Of a start frame: within its key, and within its private data. */
#define IN_KEY 10
#define IN_DATA 22

static void expect_reset(struct rig *rig, enum rdma_cm_event_type type,
			 int status)
{
	expect_rst(rig->peer->fd);
	if (rig->peer->initiator)
		expect(!wait_cm_event(rig->weft_listener, QUIET_MS));
	else
		expect_setup_failure(rig, type, status);
}

static void say_wrong(struct rig *rig, struct start start)
{
	peer_say(rig->peer, start);
	expect_reset(rig, RDMA_CM_EVENT_CONNECT_ERROR, -EPROTO);
}

static void wrong_key(enum role role, const struct offence *offence)
{
	struct rig *rig = rig_open(role);
	struct start start = rig_start_frame(rig);
	const char *other = rig->peer->initiator ? REPLY_KEY : REQUEST_KEY;

	start.key = offence->how ? other : "GET / HTTP/1.1\r\n";
	say_wrong(rig, start);
}

static void wrong_revision(enum role role, const struct offence *offence)
{
	struct rig *rig = rig_open(role);
	struct start start = rig_start_frame(rig);

	start.revision = offence->how;
	say_wrong(rig, start);
}

/* The header alone must decide: what it announces never comes. */
static void wrong_length(enum role role, const struct offence *offence)
{
	struct rig *rig = rig_open(role);
	struct start start = rig_start_frame(rig);

	start.length_error = offence->how - start_pd_length(&start);
	say_wrong(rig, start);
}

static struct rig *say_part(enum role role, size_t size)
{
	struct rig *rig = rig_open(role);
	struct start start = rig_start_frame(rig);
	uint8_t bytes[START_ROOM];

	expect(start_encode(&start, bytes) > size);
	sock_send(rig->peer->fd, bytes, size);
	return rig;
}

static void truncated(enum role role, const struct offence *offence)
{
	struct rig *rig = say_part(role, offence->how);

	expect_ok(shutdown(rig->peer->fd, SHUT_WR));
	expect_reset(rig, RDMA_CM_EVENT_REJECTED, -ECONNRESET);
}

static void stalled(enum role role, const struct offence *offence)
{
	weft_set("setup_timeout_ms", "1000");
	expect_reset(say_part(role, offence->how), RDMA_CM_EVENT_UNREACHABLE,
		     -ETIMEDOUT);
}

static void urgent(enum role role, const struct offence *offence)
{
	struct rig *rig = say_part(role, offence->how);

	expect_eq(send(rig->peer->fd, "!", 1, MSG_OOB), 1);
	expect_reset(rig, RDMA_CM_EVENT_CONNECT_ERROR, -EPROTO);
}

static const struct offence offences[] = {
	{ "key/not-mpa", wrong_key, false, 0 },
	{ "key/other-role", wrong_key, true, 0 },
	{ "revision/0", wrong_revision, 0, 0 },
	{ "revision/3", wrong_revision, 3, 0 },
	{ "length/within-enhanced-word", wrong_length, 2, 0 },
	{ "length/513", wrong_length, 513, 0 },
	{ "length/65535", wrong_length, UINT16_MAX, 0 },
	{ "truncated/key", truncated, IN_KEY, 0 },
	{ "truncated/private-data", truncated, IN_DATA, 0 },
	{ "stalled", stalled, IN_DATA, 0 },
	{ "urgent", urgent, IN_KEY, 0 },
};

int main(int argc, char **argv)
{
	return offences_main(offences, ARRAY_SIZE(offences), argc, argv);
}
