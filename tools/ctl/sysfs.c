// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads and writes the links' files in sysfs. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl.h"
#include "proto/syntax.h"

#define DESCRIPTION "weft software "

/* Older kernels show other network namespaces a link without its settings. */
bool is_weft_link(const char *name)
{
	char text[MAX_VALUE], path[PATH_MAX];

	snprintf(path, sizeof(path), DEVICES "/%s/weft", name);
	if (strchr(name, '/'))
		return false;
	return !access(path, F_OK) ||
	       (!read_line(text, DEVICES "/%s/node_desc", name) &&
		!strncmp(text, DESCRIPTION, strlen(DESCRIPTION)));
}

/* A link without "crc" has no setting that can be seen from here. */
static int explain(const char *link, int error)
{
	char text[MAX_VALUE];

	if (error == ENOENT && read_line(text, DEVICES "/%s/weft/crc", link))
		return ENXIO;
	return error;
}

void require_weft_link(const char *name)
{
	if (!is_weft_link(name))
		errx(EXIT_FAILURE, "no weft link is named '%s'", name);
}

/* From the file that @format names. Returns 0 or an error number. */
int read_line(char line[MAX_VALUE], const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;
	ssize_t size;
	int fd, error;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	*line = '\0';
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return errno;
	size = read(fd, line, MAX_VALUE - 1);
	error = size < 0 ? errno : 0;
	close(fd);
	line[size < 0 ? 0 : size] = '\0';
	line[strcspn(line, "\n")] = '\0';
	return error;
}

/* Zero if the link has no such counter. */
uint64_t get_counter(const char *link, const char *name)
{
	char text[MAX_VALUE];

	if (!name ||
	    read_line(text, DEVICES "/%s/ports/1/hw_counters/%s", link, name))
		return 0;
	return strtoull(text, NULL, 10);
}

static bool may_be_setting(const char *name)
{
	return *name && !strpbrk(name, "/.");
}

int get_setting(const char *link, const char *name, char value[MAX_VALUE])
{
	if (!may_be_setting(name))
		return ENOENT;
	return explain(link,
		       read_line(value, DEVICES "/%s/weft/%s", link, name));
}

int set_setting(const char *link, const char *name, const char *value)
{
	char path[PATH_MAX];
	int fd, error;

	if (!may_be_setting(name))
		return ENOENT;
	snprintf(path, sizeof(path), DEVICES "/%s/weft/%s", link, name);
	fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return explain(link, errno);
	error = dprintf(fd, "%s\n", value) < 0 ? errno : 0;
	close(fd);
	return error;
}

/* The text lasts until the next call. */
const char *setting_error(const char *name, int error)
{
	const struct weft_syntax *syntax = weft_syntax_of(name);
	static char text[128];

	switch (error) {
	case ENOENT:
		return "there is no such setting: see weft(7)";
	case EINVAL:
		snprintf(text, sizeof(text),
			 "it does not take that value: %s %s",
			 syntax ? "use" : "see",
			 syntax ? syntax->expected : "weft(7)");
		return text;
	case ENXIO:
		return "this kernel shows settings only in the first network namespace's /sys";
	case EROFS:
		return "/sys is read-only here: change it on the host";
	case EACCES:
		return "only root can change it";
	default:
		return strerror(error);
	}
}
