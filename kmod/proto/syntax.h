/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The values that each of a link's settings takes, as text. */
#ifndef WEFT_PROTO_SYNTAX_H
#define WEFT_PROTO_SYNTAX_H

#include "proto/base.h"

#define WEFT_MAX_WAIT_MS 3600000

enum weft_syntax_kind {
	WEFT_SYNTAX_NUMBER,
	WEFT_SYNTAX_WORD, /* its value is the word's index */
	WEFT_SYNTAX_SET, /* word i stands for bit i */
	WEFT_SYNTAX_ALGORITHM, /* only TCP knows which there are */
};

struct weft_syntax {
	const char *setting;
	const char *expected;
	enum weft_syntax_kind kind;
	const char *const *words; /* ends with NULL */
	u32 min;
	u32 max;
	u32 except; /* a number between them that is refused, or zero */
	bool roce_only;
};

const struct weft_syntax *weft_syntax_of(const char *setting);
bool weft_syntax_parse(const struct weft_syntax *syntax, const char *text,
		       u32 *value);

#endif
