// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A datagram's header is decoded as docs/extensions.md says, and any GRH is sound. */
#include "fuzz.h"
#include "proto/datagram.h"

#define IPV4_AT 20

static void check_header(const u8 *data, u32 length)
{
	bool valid = length >= 20 && length <= 20 + 4096 &&
		     !memcmp(data, "wf\1", 3) && !data[4] && !data[8];
	struct weft_datagram_header header;
	u8 again[WEFT_DATAGRAM_HEADER];

	assert(weft_datagram_decode(&header, data, length) == valid);
	if (!valid)
		return;
	weft_datagram_encode(&header, again);
	assert(again[3] == (data[3] & 3) && !memcmp(again + 4, data + 4, 12));
	assert(weft_get32(again + 16) ==
	       (data[3] & 1 ? weft_get32(data + 16) : 0));
}

static void check_grh(struct source *source)
{
	struct weft_ip_fields ip = { .ipv4 = draw(source, 1) & 1 };
	u32 payload = draw(source, 2) % (WEFT_MAX_DATAGRAM + 1), sum = 0;
	u8 *grh = malloc(WEFT_GRH);

	assert(grh);
	ip.traffic_class = draw(source, 1);
	ip.hop_limit = draw(source, 1);
	draw_bytes(source, ip.source, sizeof(ip.source));
	draw_bytes(source, ip.destination, sizeof(ip.destination));
	weft_grh_encode(&ip, payload, grh);
	if (ip.ipv4) {
		for (int i = 0; i < WEFT_GRH; i += 2)
			sum += weft_get16(grh + i);
		assert(sum % 0xffff == 0 && !grh[0] && grh[IPV4_AT] == 0x45);
		assert(!memcmp(grh + IPV4_AT + 12, ip.source + 12, 4));
	} else {
		assert(weft_get16(grh) >> 4 == (0x600 | ip.traffic_class));
		assert(weft_get16(grh + 4) == 28 + payload);
		assert(!memcmp(grh + 24, ip.destination, 16));
	}
	free(grh);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct source source = { data, size };
	u32 length = draw(&source, 2) % 4200;
	u8 *block = draw_block(&source, length);

	check_header(block, length);
	free(block);
	check_grh(&(struct source){ data, size });
	return 0;
}
