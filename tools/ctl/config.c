// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads the configuration file, for apply and doctor. */
#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config.h"

#define MAX_FILE ((size_t)1 << 20)
#define UTF8_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_-."

void config_blame(struct config *config, unsigned int line, const char *format,
		  ...)
{
	va_list args;

	if (!config->mistaken || line < config->mistaken)
		config->mistaken = line;
	if (config->quiet)
		return;
	fprintf(stderr, "%s:%u: ", config->path, line);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
}

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (isspace((unsigned char)*text))
		text++;
	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	return text;
}

static char *lower(char *text)
{
	for (char *at = text; *at; at++)
		*at = tolower((unsigned char)*at);
	return text;
}

static char *unquote(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || !strchr("\"'", *text) || text[length - 1] != *text)
		return text;
	text[length - 1] = '\0';
	return trim(text + 1);
}

/* It is not used until it has been given a name. */
static struct section *begin_section(struct config *config, unsigned int line)
{
	struct section *section;

	config->sections = grow(config->sections, config->section_count,
				sizeof(*section));
	section = &config->sections[config->section_count++];
	section->line = line;
	return section;
}

static void parse_header(struct config *config, char *text, unsigned int line)
{
	char *end = text + strlen(text) - 1;
	struct section *section = begin_section(config, line);
	const char *name;

	if (*end != ']') {
		config_blame(config, line, "'%s' does not end with ]", text);
		return;
	}
	*end = '\0';
	name = lower(trim(text + 1));
	if (!isalnum((unsigned char)*name) ||
	    name[strspn(name, NAME_LETTERS)] || strlen(name) >= MAX_NAME) {
		config_blame(config, line,
			     "'%s' cannot be a link's name: use a letter or digit, then up to 62 of those and _-.",
			     name);
		return;
	}
	for (const struct section *other = config->sections; other < section;
	     other++) {
		if (other->link && !strcmp(other->link, name)) {
			config_blame(config, line, "line %u has [%s] already",
				     other->line, name);
			return;
		}
	}
	section->link = name;
}

static unsigned int line_of(const struct section *section, const char *name)
{
	for (size_t i = 0; i < section->setting_count; i++)
		if (!strcmp(section->settings[i].name, name))
			return section->settings[i].line;
	if (!strcmp(name, "type"))
		return section->type.line;
	return strcmp(name, "netdev") ? 0 : section->netdev.line;
}

static void add_entry(struct config *config, const char *name, char *value,
		      unsigned int line)
{
	struct section *section = &config->sections[config->section_count - 1];
	unsigned int earlier = line_of(section, name);

	if (earlier) {
		config_blame(config, line, "line %u sets %s already", earlier,
			     name);
		/* A header is missing, and what follows is another link's. */
		if (earlier == section->netdev.line)
			begin_section(config, line);
	} else if (!strcmp(name, "netdev")) {
		section->netdev = (struct entry){ line, name, value };
	} else if (!strcmp(name, "type")) {
		section->type = (struct entry){ line, name, lower(value) };
	} else {
		section->settings = grow(section->settings,
					 section->setting_count,
					 sizeof(struct entry));
		section->settings[section->setting_count++] =
			(struct entry){ line, name, lower(value) };
	}
}

static void parse_entry(struct config *config, char *text, unsigned int line)
{
	char *equals = strchr(text, '=');
	char *name, *value;

	if (!equals || equals == text) {
		config_blame(config, line,
			     "'%s' is neither [LINK] nor NAME = VALUE", text);
		/* If it was meant for a header, what follows is another link's. */
		if (strchr(text, ']'))
			begin_section(config, line);
		return;
	}
	*equals = '\0';
	name = lower(trim(text));
	value = unquote(trim(equals + 1));
	if (!*value)
		config_blame(config, line, "%s has no value", name);
	else if (!config->section_count)
		config_blame(config, line, "%s comes before any [LINK]", name);
	else
		add_entry(config, name, value, line);
}

static void parse_line(struct config *config, char *text, unsigned int line)
{
	char *space;

	text[strcspn(text, "#;")] = '\0';
	while ((space = strstr(text, NO_BREAK_SPACE)))
		memset(space, ' ', sizeof(NO_BREAK_SPACE) - 1);
	text = trim(text);
	if (*text == '[')
		parse_header(config, text, line);
	else if (*text)
		parse_entry(config, text, line);
}

static void check_netdev(struct config *config, struct section *section)
{
	const char *netdev = section->netdev.value;

	if (!netdev || strlen(netdev) >= IF_NAMESIZE ||
	    strpbrk(netdev, " \t/:")) {
		if (netdev)
			config_blame(config, section->netdev.line,
				     "'%s' cannot be a netdev's name", netdev);
		else
			config_blame(config, section->line,
				     "[%s] has no line \"netdev = NAME\"",
				     section->link);
		section->link = NULL;
	}
}

static void check_type(struct config *config, struct section *section)
{
	const char *type = section_type(section);

	if (!strcmp(type, IWARP_TYPE) || !strcmp(type, ROCE_TYPE))
		return;
	config_blame(config, section->type.line,
		     "'%s' is no type of link: use " IWARP_TYPE
		     " or " ROCE_TYPE,
		     type);
	section->link = NULL;
}

static void parse(struct config *config)
{
	char *rest = config->text;

	if (!strncmp(rest, UTF8_MARK, strlen(UTF8_MARK)))
		rest += strlen(UTF8_MARK);
	for (unsigned int line = 1; *rest; line++) {
		char *text = rest, *end = text + strcspn(text, "\r\n");

		rest = end + (*end != '\0') + (*end == '\r' && end[1] == '\n');
		*end = '\0';
		parse_line(config, text, line);
	}
	for (size_t i = 0; i < config->section_count; i++) {
		if (!config->sections[i].link)
			continue;
		check_netdev(config, &config->sections[i]);
		check_type(config, &config->sections[i]);
	}
}

static int decode(char *bytes, size_t size, char *text, size_t room)
{
	bool utf16 = !memcmp(bytes, "\xff\xfe", 2) ||
		     !memcmp(bytes, "\xfe\xff", 2);
	char *end = text;
	iconv_t converter;
	int error;

	if (!utf16) {
		memcpy(text, bytes, size);
		return strlen(text) == size ? 0 : EILSEQ;
	}
	converter = iconv_open("UTF-8", "UTF-16");
	if (converter == (iconv_t)-1)
		return errno;
	error = iconv(converter, &bytes, &size, &end, &room) == (size_t)-1;
	iconv_close(converter);
	return error || text + strlen(text) != end ? EILSEQ : 0;
}

int config_read(struct config *config)
{
	FILE *file = fopen(config->path, "re");
	char *bytes;
	size_t size;
	int error;

	if (!file)
		return errno;
	bytes = grow(NULL, 0, MAX_FILE);
	size = fread(bytes, 1, MAX_FILE, file);
	error = ferror(file) ? errno : 0;
	fclose(file);
	config->text = grow(NULL, 0, 2 * size + 1);
	if (!error)
		error = size == MAX_FILE ?
				EFBIG :
				decode(bytes, size, config->text, 2 * size);
	free(bytes);
	if (!error)
		parse(config);
	return error;
}

const char *config_read_error(int error)
{
	return error == EILSEQ ? "it is not text: save it as UTF-8" :
				 strerror(error);
}

void config_free(struct config *config)
{
	for (size_t i = 0; i < config->section_count; i++)
		free(config->sections[i].settings);
	free(config->sections);
	free(config->text);
}
