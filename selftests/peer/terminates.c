// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The Terminate that answers a refused access, as it appears on the wire: RFC
 * 5040 section 4.8 and RFC 5041 section 7.2.
 */
#include "lib/rig.h"

#define SIZE 64

enum mistake {
	STAG,
	BOUNDS,
	RIGHTS,
	PD,
	WRAP
};

#define ROW(name, run, mistake, layer, type, code) \
	{ name, run, (mistake) << 16 | CAUSE(layer, type, code) }

static void expect_cause(struct rig *rig)
{
	expect_terminate(rig->peer, test_arg() & 0xffff);
}

static struct buffer *misnamed(struct rig *rig, struct read_request *name)
{
	enum mistake mistake = test_arg() >> 16;
	struct layout layout = { .size = SIZE,
				 .access = mistake == RIGHTS ? NONE : 0 };
	struct end owner = *rig->weft;
	struct buffer *buffer;

	if (mistake == PD)
		owner.pd = expect_ptr(ibv_alloc_pd(owner.id->verbs));
	buffer = buffer_create(&owner, layout);
	*name = read_of(buffer);
	name->source_stag ^= mistake == STAG;
	name->source_offset += mistake == BOUNDS;
	if (mistake == WRAP)
		name->source_offset = UINT64_MAX;
	return buffer;
}

static void test_write(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);
	struct read_request name;
	struct buffer *buffer = misnamed(rig, &name);

	peer_write(rig->peer, name.source_stag, name.source_offset,
		   pattern(SIZE, 1), SIZE);
	expect_cause(rig);
	expect_blank(buffer);
}

static void test_read(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);
	struct read_request read;

	misnamed(rig, &read);
	peer_ask(rig->peer, read);
	expect_cause(rig);
}

static void test_too_long(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);
	struct buffer *sink = buffer_new(rig->weft, SIZE);

	post_recv(rig->weft, sink);
	peer_send(rig->peer, pattern(SIZE + 1, 1), SIZE + 1);
	expect_cause(rig);
	expect_blank(sink);
}

static void test_invalidate(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);
	struct frame frame = peer_frame(rig->peer, OP_SEND_INVALIDATE, NULL, 0);
	struct buffer *sink = buffer_new(rig->weft, SIZE);

	post_recv(rig->weft, sink);
	frame.stag = sink->mr->rkey;
	peer_put(rig->peer, frame);
	expect_cause(rig);
}

/* The length field ends within the header, and a payload follows anyway. */
static void test_short_frame(void)
{
	struct rig *rig = rig_connect(PEER_RESPONDS);
	struct frame frame = peer_frame(rig->peer, OP_WRITE, pattern(SIZE, 1),
					SIZE);
	struct buffer *sink = buffer_new(rig->weft, SIZE);

	frame.stag = sink->mr->rkey;
	frame.offset = (uintptr_t)sink->data;
	frame.length_error = -SIZE - 1;
	peer_put(rig->peer, frame);
	expect_cause(rig);
	expect_blank(sink);
}

static const struct test_case cases[] = {
	ROW("write/stag", test_write, STAG, LAYER_DDP, 1, 0),
	ROW("write/bounds", test_write, BOUNDS, LAYER_DDP, 1, 1),
	ROW("write/pd", test_write, PD, LAYER_DDP, 1, 2),
	ROW("write/wrap", test_write, WRAP, LAYER_DDP, 1, 3),
	ROW("write/rights", test_write, RIGHTS, LAYER_RDMAP, 1, 2),
	ROW("read/stag", test_read, STAG, LAYER_RDMAP, 1, 0),
	ROW("read/bounds", test_read, BOUNDS, LAYER_RDMAP, 1, 1),
	ROW("read/rights", test_read, RIGHTS, LAYER_RDMAP, 1, 2),
	ROW("read/pd", test_read, PD, LAYER_RDMAP, 1, 3),
	ROW("read/wrap", test_read, WRAP, LAYER_RDMAP, 1, 4),
	{ "send/too-long", test_too_long, CAUSE(LAYER_DDP, 2, 5) },
	{ "send/invalidate", test_invalidate, CAUSE(LAYER_RDMAP, 1, 9) },
	{ "short-frame", test_short_frame, CAUSE(LAYER_MPA, 0, 3) },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
