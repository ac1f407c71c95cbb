// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What sysfs and the rdma tool say of this host's RDMA devices. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl.h"

static char *read_all(int fd)
{
	FILE *stream = fdopen(fd, "r");
	char *text = NULL;
	size_t size = 0;

	if (!stream)
		err(EXIT_FAILURE, NULL);
	if (getdelim(&text, &size, '\0', stream) < 0) {
		free(text);
		text = grow(NULL, 0, 1);
	}
	fclose(stream);
	return text;
}

/* A user's PATH may lack the folder of administrators' tools. */
static int spawn(pid_t *child, char *const *argv,
		 const posix_spawn_file_actions_t *actions)
{
	int error = posix_spawnp(child, *argv, actions, NULL, argv, environ);
	char path[PATH_MAX];

	if (error != ENOENT)
		return error;
	snprintf(path, sizeof(path), "/usr/sbin/%s", *argv);
	return posix_spawn(child, path, actions, NULL, argv, environ);
}

/* Returns zero if it succeeds. The caller frees @output, which has its errors too. */
int run_program(const char *const *argv, char **output)
{
	posix_spawn_file_actions_t actions;
	int ends[2], status = -1, error;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC))
		err(EXIT_FAILURE, "cannot make a pipe");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
	error = spawn(&child, (char *const *)argv, &actions);
	if (error)
		dprintf(ends[1], "cannot run %s: %s", *argv, strerror(error));
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	*output = read_all(ends[0]);
	if (!error)
		waitpid(child, &status, 0);
	return status;
}

bool is_weft_link(const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), DEVICES "/%s/weft", name);
	return !strchr(name, '/') && !access(path, F_OK);
}

void require_weft_link(const char *name)
{
	if (!is_weft_link(name))
		errx(EXIT_FAILURE, "no weft link is named '%s'", name);
}

/* Oldest first. There are none if the RDMA core is not loaded. */
struct device *list_devices(size_t *count)
{
	static const char *const argv[] = { "rdma", "link", "show", NULL };
	struct device *devices = NULL;
	char *output, *rest, *line;

	*count = 0;
	if (access(DEVICES, F_OK))
		return NULL;
	if (run_program(argv, &output))
		errx(EXIT_FAILURE, "\"rdma link show\" failed: %s", output);
	for (rest = output; (line = strsep(&rest, "\n"));) {
		const char *netdev = strstr(line, " netdev ");
		struct device device = {};
		char port[MAX_VALUE];

		if (sscanf(line, "link %63[^/]", device.name) != 1)
			continue;
		if (netdev &&
		    sscanf(netdev, " netdev %15s", device.netdev) != 1)
			continue;
		device.active = strstr(line, " state ACTIVE");
		device.weft = is_weft_link(device.name);
		device.roce = !get_setting(device.name, "datagram_port", port);
		devices = grow(devices, *count, sizeof(*devices));
		devices[(*count)++] = device;
	}
	free(output);
	return devices;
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
	return read_line(value, DEVICES "/%s/weft/%s", link, name);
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
		return errno;
	error = dprintf(fd, "%s\n", value) < 0 ? errno : 0;
	close(fd);
	return error;
}

const char *setting_error(int error)
{
	switch (error) {
	case ENOENT:
		return "there is no such setting: see weft(7)";
	case EINVAL:
		return "it does not take that value: see weft(7)";
	case EACCES:
		return "only root can change it";
	default:
		return strerror(error);
	}
}
