// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Encodes and decodes the bodies of Read Requests, atomics, Immediates and
 * Terminates. rdmap/ calls it.
 */
#include "proto/body.h"

#define TERMINATE_CONTROL 4
#define TERMINATE_HAS_LENGTH 0x80
#define TERMINATE_HAS_DDP 0x40
#define TERMINATE_HAS_RDMAP 0x20

void weft_read_encode(const struct weft_read *read, u8 *body)
{
	weft_put32(body, read->sink_stag);
	weft_put64(body + 4, read->sink_offset);
	weft_put32(body + 12, read->length);
	weft_put32(body + 16, read->source_stag);
	weft_put64(body + 20, read->source_offset);
}

void weft_read_decode(struct weft_read *read, const u8 *body)
{
	read->sink_stag = weft_get32(body);
	read->sink_offset = weft_get64(body + 4);
	read->length = weft_get32(body + 12);
	read->source_stag = weft_get32(body + 16);
	read->source_offset = weft_get64(body + 20);
}

void weft_atomic_encode(const struct weft_atomic *atomic, u8 *body)
{
	weft_put32(body, atomic->opcode);
	weft_put32(body + 4, atomic->id);
	weft_put32(body + 8, atomic->stag);
	weft_put64(body + 12, atomic->offset);
	weft_put64(body + 20, atomic->data);
	weft_put64(body + 28, atomic->mask);
	weft_put64(body + 36, atomic->compare);
	weft_put64(body + 44, atomic->compare_mask);
}

enum weft_fault weft_atomic_decode(struct weft_atomic *atomic, const u8 *body)
{
	atomic->opcode = body[3] & 0xf;
	atomic->id = weft_get32(body + 4);
	atomic->stag = weft_get32(body + 8);
	atomic->offset = weft_get64(body + 12);
	atomic->data = weft_get64(body + 20);
	atomic->mask = weft_get64(body + 28);
	atomic->compare = weft_get64(body + 36);
	atomic->compare_mask = weft_get64(body + 44);

	if (atomic->opcode != WEFT_ATOMIC_FETCH_ADD &&
	    atomic->opcode != WEFT_ATOMIC_CMP_SWAP)
		return WEFT_FAULT_OPCODE;
	/* RFC 7306 section 8.2 */
	return atomic->offset & 7 ? WEFT_FAULT_STREAM : WEFT_FAULT_NONE;
}

/* The word's next value, by RFC 7306 section 5.1. */
u64 weft_atomic_apply(const struct weft_atomic *atomic, u64 original)
{
	u64 mask = atomic->mask;

	/*
	 * Each set bit of the mask is the top of a field. Add without those
	 * bits, so that no carry crosses into the next field.
	 */
	if (atomic->opcode == WEFT_ATOMIC_FETCH_ADD)
		return ((original & ~mask) + (atomic->data & ~mask)) ^
		       ((original ^ atomic->data) & mask);
	if ((original ^ atomic->compare) & atomic->compare_mask)
		return original;
	return (original & ~mask) | (atomic->data & mask);
}

/*
 * Verbs have 4 bytes of immediate data, and RFC 7306 has 8. Vendors disagree
 * about which half to use, so fill both.
 */
void weft_immediate_encode(__be32 value, u8 *body)
{
	memcpy(body, &value, sizeof(value));
	memcpy(body + sizeof(value), &value, sizeof(value));
}

__be32 weft_immediate_decode(const u8 *body, enum weft_immediate_half half)
{
	__be32 halves[2];

	memcpy(halves, body, sizeof(halves));
	if (half == WEFT_IMMEDIATE_AUTO)
		return halves[!halves[0]];
	return halves[half == WEFT_IMMEDIATE_LAST];
}

/*
 * @fpdu is the offending frame's length field and header, and @read_body its
 * Read Request. Either may be NULL. Returns the length of @body.
 */
u32 weft_terminate_encode(enum weft_fault fault, const u8 *fpdu,
			  const u8 *read_body, u8 *body)
{
	u32 length = TERMINATE_CONTROL;
	u32 quoted;

	weft_put32(body, (u32)fault << 16);
	/* Only remote RDMAP and DDP errors quote the frame. */
	if (!fpdu || weft_fault_blame(fault) == WEFT_BLAME_OTHER)
		return length;

	body[2] = TERMINATE_HAS_LENGTH | TERMINATE_HAS_DDP;
	quoted = 2 + weft_header_length(fpdu + 2);
	memcpy(body + length, fpdu, quoted);
	length += quoted;
	if (!read_body || weft_fault_blame(fault) != WEFT_BLAME_ACCESS)
		return length;

	body[2] |= TERMINATE_HAS_RDMAP;
	memcpy(body + length, read_body, WEFT_READ_BODY);
	return length + WEFT_READ_BODY;
}

/*
 * Decodes as much as is there, and never fails: a malformed Terminate must not
 * be answered with another.
 */
void weft_terminate_decode(struct weft_terminate *terminate, const u8 *body,
			   u32 length)
{
	const u32 start = TERMINATE_CONTROL + 2;

	terminate->fault = WEFT_FAULT_LOCAL;
	if (length >= 2)
		terminate->fault |= weft_get16(body);
	terminate->culprit_known =
		length > start && (body[2] & TERMINATE_HAS_DDP) &&
		length >= start + weft_header_length(body + start) &&
		!weft_segment_decode(&terminate->culprit, body + start);
}

/* DDP has one code for a Send that finds no receive and a Read beyond the IRD. */
enum weft_blame weft_terminate_blame(const struct weft_terminate *terminate)
{
	if (terminate->fault == WEFT_FAULT_NO_BUFFER &&
	    terminate->culprit_known &&
	    weft_opcodes[terminate->culprit.opcode].queue == WEFT_QUEUE_REQUEST)
		return WEFT_BLAME_REQUEST;
	return weft_fault_blame(terminate->fault);
}
