// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Feeds the parser other implementations' traffic: every capture under
 * $WEFT_CAPTURES, each of one TCP connection. tshark extracts the payloads.
 */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/stream.h"
#include "proto/start.h"

#define MAX_CAPTURES 256

/* What Wireshark's iWARP samples hold. Any other capture just has to parse. */
static const struct sample {
	const char *name;
	u32 frames[WEFT_OPCODES];
	bool crc;
	bool reject;
	bool one_counter;
	enum weft_fault fault;
} samples[] = {
	{ .name = "C00_M00" },
	{ .name = "C00_M11" },
	{ "C11_M00", .crc = true },
	{ "C11_M11", .crc = true },
	{ "C00_M00_reject", .reject = true },
	{ "snd_recv", .frames = { [WEFT_OP_SEND] = 2 } },
	{ "snd_recv_mrkr", .frames = { [WEFT_OP_SEND] = 2 } },
	{ "snd_recv_crc", { [WEFT_OP_SEND] = 2 }, .crc = true },
	{ "snd_recv_crc_mrkr", { [WEFT_OP_SEND] = 2 }, .crc = true },
	{ "snd_recv_inv",
	  .frames = { [WEFT_OP_SEND] = 1, [WEFT_OP_SEND_INV] = 1 } },
	{ "snd_recv_se",
	  .frames = { [WEFT_OP_SEND] = 1, [WEFT_OP_SEND_SE] = 1 } },
	{ "snd_recv_se_inv",
	  .frames = { [WEFT_OP_SEND] = 1, [WEFT_OP_SEND_SE_INV] = 1 } },
	/* Writes, Reads, Read Responses and Sends */
	{ "write", .frames = { 1, 0, 0, 3 } },
	{ "write_crc", { 1, 0, 0, 3 }, .crc = true },
	{ "read", { 1, 1, 1, 3 }, .one_counter = true },
	{ "read_write_long_run", { 20, 20, 20, 3 }, .one_counter = true },
	{ "read_write_long_run_mrkr", .fault = WEFT_FAULT_FRAMING },
	{ "smb-direct-chelsio.pcap", { 0, 1, 0, 25 }, .crc = true },
};

/* One direction of the connection. */
struct flow {
	struct weft_start start;
	u8 start_bytes[WEFT_START_MAX_RECEIVED];
	u32 start_length;
	bool started;
	struct weft_parser parser;
	u32 next_seq;
};

static struct test_case cases[MAX_CAPTURES];
static size_t case_count;
static struct flow flows[2]; /* the initiator's first */
static struct sample seen;

static void begin_frames(void)
{
	seen.crc = flows[0].start.crc || flows[1].start.crc;
	seen.reject = flows[1].start.reject;
	for (int i = 0; i < 2; i++)
		weft_parser_init(&flows[i].parser, seen.crc,
				 flows[!i].start.markers);
}

static void take_start_byte(struct flow *flow, u8 byte)
{
	enum weft_start_verdict verdict;

	flow->start_bytes[flow->start_length++] = byte;
	verdict = weft_start_decode(&flow->start, flow == &flows[1],
				    flow->start_bytes, flow->start_length);
	expect_between(verdict, WEFT_START_WHOLE, WEFT_START_PARTIAL);
	flow->started = verdict == WEFT_START_WHOLE;
	if (flows[1].started)
		begin_frames();
}

/*
 * The stack in two samples numbers all queues from one counter, against RFC
 * 5041 section 4.3. A connection is terminated for that. To check the rest of
 * its frames, the parser is told what number to expect.
 */
static void count_frame(struct weft_parser *parser)
{
	const struct weft_segment *segment = &parser->segment;

	seen.frames[segment->opcode]++;
	if (!seen.one_counter || weft_segment_is(segment, WEFT_TAGGED))
		return;
	for (int queue = 0; queue < WEFT_QUEUES; queue++)
		parser->next_msn[queue] = segment->msn + segment->last;
}

static void take_bytes(struct flow *flow, const u8 *bytes, u32 length)
{
	struct weft_input input;

	for (; length && !flow->started; length--)
		take_start_byte(flow, *bytes++);
	expect(!length || flows[1].started);

	input = weft_parser_enter(&flow->parser, bytes, length);
	while (input.left && !seen.fault) {
		enum weft_step step = weft_parser_step(&flow->parser, &input);

		if (step == WEFT_STEP_END)
			count_frame(&flow->parser);
		else if (step == WEFT_STEP_FAULT)
			seen.fault = flow->parser.fault;
	}
	weft_parser_leave(&flow->parser, &input);
}

static void take_segment(struct flow *flow, u32 seq, char *hex)
{
	u32 length = strspn(hex, "0123456789abcdef") / 2;
	u8 *bytes = (u8 *)hex;
	u32 old = 0;

	for (u32 i = 0; i < length; i++) {
		char digits[] = { hex[2 * i], hex[2 * i + 1], 0 };

		bytes[i] = strtoul(digits, NULL, 16);
	}
	if (seq < flow->next_seq) {
		old = weft_min(flow->next_seq - seq, length);
	} else if (seq > flow->next_seq && flow->next_seq) {
		note("%u bytes were not captured", seq - flow->next_seq);
		expect(weft_parser_idle(&flow->parser));
	}
	take_bytes(flow, bytes + old, length - old);
	flow->next_seq = weft_max(flow->next_seq, seq + length);
}

static void replay(const char *path)
{
	unsigned long initiator = 0;
	char *line = NULL;
	size_t size = 0;
	FILE *packets;

	expect_ok(setenv("CAPTURE", path, 1));
	packets = expect_ptr(
		popen("tshark -n -r \"$CAPTURE\" -Y 'tcp.len > 0' -T fields -e tcp.srcport -e tcp.seq -e tcp.payload 2>/dev/null",
		      "r"));
	while (getline(&line, &size, packets) > 0) {
		char *rest;
		unsigned long port = strtoul(line, &rest, 10);
		u32 seq = strtoul(rest, &rest, 10);

		initiator = initiator ?: port;
		take_segment(&flows[port != initiator], seq, rest + 1);
	}
	free(line);
	expect_eq(pclose(packets), 0);
	expect(flows[1].started);
}

static void check_capture(void)
{
	const char *path = (const char *)test_arg();
	const struct sample *sample = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
		if (!strcmp(samples[i].name, basename(path)))
			sample = &samples[i];
	replay(path);
	if (sample && sample->one_counter) {
		expect_eq(seen.fault, WEFT_FAULT_MSN);
		memset(flows, 0, sizeof(flows));
		seen = (struct sample){ .one_counter = true };
		replay(path);
	}
	expect_eq(seen.fault, sample ? sample->fault : WEFT_FAULT_NONE);
	if (!sample || seen.fault)
		return;

	expect_eq(seen.crc, sample->crc);
	expect_eq(seen.reject, sample->reject);
	for (int opcode = 0; opcode < WEFT_OPCODES; opcode++) {
		doing("opcode %d", opcode);
		expect_eq(seen.frames[opcode], sample->frames[opcode]);
	}
	expect(weft_parser_idle(&flows[0].parser));
	expect(weft_parser_idle(&flows[1].parser));
}

static bool is_capture(const char *path)
{
	FILE *file = fopen(path, "r");
	u32 magic = 0;

	if (!file)
		return true; /* so that it fails instead of being passed over */
	if (fread(&magic, sizeof(magic), 1, file) != 1)
		magic = 0;
	fclose(file);
	return magic == 0xa1b2c3d4 || magic == 0xd4c3b2a1 ||
	       magic == 0xa1b23c4d || magic == 0x0a0d0d0a;
}

static int add_case(const char *path, const struct stat *status, int type)
{
	char *copy;

	(void)status;
	if (type != FTW_F || !is_capture(path))
		return 0;
	if (case_count == MAX_CAPTURES)
		return -1;
	copy = strdup(path);
	cases[case_count++] = (struct test_case){ basename(copy), check_capture,
						  (long)copy };
	return 0;
}

static void no_folder(void)
{
	skip("no captures were given: see CAPTURES in docs/testing.md");
}

int main(int argc, char **argv)
{
	const char *folder = getenv("WEFT_CAPTURES");

	if (!folder || !*folder) {
		cases[case_count++] = (struct test_case){ "none", no_folder,
							  0 };
	} else if (ftw(folder, add_case, 8) || !case_count) {
		fprintf(stderr, "%s must hold 1 to %d captures\n", folder,
			MAX_CAPTURES);
		return 1;
	}
	return ktap_main(cases, case_count, argc, argv);
}
