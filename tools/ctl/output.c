// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Records, as lines of "key value" or as JSON. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ctl.h"

bool json;

static bool first_record, first_field;

void list_begin(void)
{
	first_record = true;
	if (json)
		putchar('[');
}

void list_end(void)
{
	if (json)
		puts("]");
}

void record_begin(void)
{
	if (json)
		fputs(first_record ? "{" : ",{", stdout);
	first_record = false;
	first_field = true;
}

void record_end(void)
{
	putchar(json ? '}' : '\n');
}

static void put_string(const char *text)
{
	if (!json) {
		fputs(text, stdout);
		return;
	}
	putchar('"');
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			printf("\\%c", *text);
		else if (*text < ' ' || *text > '~')
			printf("\\u%04x", (unsigned char)*text);
		else
			putchar(*text);
	}
	putchar('"');
}

static void put_key(const char *key)
{
	if (!first_field)
		putchar(json ? ',' : ' ');
	first_field = false;
	put_string(key);
	putchar(json ? ':' : ' ');
}

void put_text(const char *key, const char *text)
{
	put_key(key);
	put_string(text);
}

void put_number(const char *key, uint64_t number)
{
	put_key(key);
	printf("%" PRIu64, number);
}

void put_value(const char *key, const char *text)
{
	bool number = *text && !text[strspn(text, "0123456789")] &&
		      (*text != '0' || !text[1]);

	put_key(key);
	if (number)
		fputs(text, stdout);
	else
		put_string(text);
}
