// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Parses the value of a setting. verbs/settings.c calls it for sysfs, and weftctl
 * to check a file with no link at hand.
 */
#include "proto/start.h"
#include "proto/syntax.h"

/* A RoCE NIC or rxe would take what comes to this UDP port for its own. */
#define ROCE_PORT 4791

static const char *const off_on[] = { "off", "on", NULL };
static const char *const off_auto[] = { "off", "auto", NULL };
static const char *const frame_sizes[] = { "auto", "mss", "large", NULL };
static const char *const halves[] = { "auto", "first", "last", NULL };
static const char *const rtr_types[] = { "send", "write", "read", NULL };

static const struct weft_syntax syntaxes[] = {
	{ "crc", "on or off", WEFT_SYNTAX_WORD, .words = off_on },
	{ "extensions", "on or off", WEFT_SYNTAX_WORD, .words = off_on },
	{ "markers", "on or off", WEFT_SYNTAX_WORD, .words = off_on },
	{ "offload", "auto or off", WEFT_SYNTAX_WORD, .words = off_auto },
	{ "frames", "auto, mss or large", WEFT_SYNTAX_WORD,
	  .words = frame_sizes },
	{ "immediate", "auto, first or last", WEFT_SYNTAX_WORD,
	  .words = halves },
	{ "rtr", "none, or a list of read, write and send", WEFT_SYNTAX_SET,
	  .words = rtr_types },
	{ "mpa_revision", "1 or 2", .min = 1, .max = 2 },
	{ "assumed_reads", "1 to 128", .min = 1, .max = WEFT_MAX_READS },
	{ "setup_timeout_ms", "100 to 60000", .min = 100, .max = 60000 },
	{ "peer_timeout_ms", "0 to 3600000", .max = WEFT_MAX_WAIT_MS },
	{ "close_timeout_ms", "100 to 3600000", .min = 100,
	  .max = WEFT_MAX_WAIT_MS },
	{ "receive_wait_ms", "0 to 3600000", .max = WEFT_MAX_WAIT_MS },
	{ "rendezvous_port", "1024 to 65535", .min = 1024, .max = 65535 },
	{ "datagram_port", "1024 to 65535, except 4791", .min = 1024,
	  .max = 65535, .except = ROCE_PORT, .roce_only = true },
	{ "congestion", "default, or an algorithm that TCP has",
	  .kind = WEFT_SYNTAX_ALGORITHM },
};

/* Returns NULL if there is no such setting. */
const struct weft_syntax *weft_syntax_of(const char *setting)
{
	for (u32 i = 0; i < ARRAY_SIZE(syntaxes); i++)
		if (!strcmp(syntaxes[i].setting, setting))
			return &syntaxes[i];
	return NULL;
}

static bool parse_number(const struct weft_syntax *syntax, const char *text,
			 u32 *value)
{
	u64 number = 0;

	text += *text == '+';
	do {
		if (*text < '0' || *text > '9')
			return false;
		number = number * 10 + (*text - '0');
		if (number > syntax->max)
			return false;
	} while (*++text);
	*value = number;
	return number >= syntax->min && (!number || number != syntax->except);
}

/* Takes one word and the spaces around it. Returns what follows, or NULL. */
static const char *take_word(const struct weft_syntax *syntax, const char *text,
			     u32 *index)
{
	static const char spaces[] = " \t\n\v\f\r";

	text += strspn(text, spaces);
	for (*index = 0; syntax->words[*index]; ++*index) {
		size_t length = strlen(syntax->words[*index]);

		if (!strncasecmp(text, syntax->words[*index], length))
			return text + length + strspn(text + length, spaces);
	}
	return NULL;
}

static bool parse_set(const struct weft_syntax *syntax, const char *text,
		      u32 *value)
{
	u32 index;

	*value = 0;
	if (!strcasecmp(text, "none"))
		return true;
	do {
		text = take_word(syntax, text, &index);
		if (!text)
			return false;
		*value |= BIT(index);
	} while (*text++ == ',');
	return !text[-1];
}

/* @text has no spaces around it. An algorithm is left to the caller to check. */
bool weft_syntax_parse(const struct weft_syntax *syntax, const char *text,
		       u32 *value)
{
	switch (syntax->kind) {
	case WEFT_SYNTAX_NUMBER:
		return parse_number(syntax, text, value);
	case WEFT_SYNTAX_WORD:
		text = take_word(syntax, text, value);
		return text && !*text;
	case WEFT_SYNTAX_SET:
		return parse_set(syntax, text, value);
	default:
		return *text;
	}
}
