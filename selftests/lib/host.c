// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host.h"
#include "kernel.h"

struct setting {
	enum host host;
	char name[128];
	char value[256];
};

static const char *variable(enum host host, const char *stem)
{
	const char *value;
	char name[16];

	snprintf(name, sizeof(name), "%s_%c", stem, 'a' + host);
	value = getenv(name);
	if (!value || !*value)
		fail("$%s is not exported; run this from its shell test", name);
	return value;
}

const char *host_netdev(enum host host)
{
	return variable(host, "dev");
}

const char *host_link(enum host host)
{
	return variable(host, "link");
}

union address host_address(enum host host, int family)
{
	union address address;
	bool v4 = family == AF_INET;
	void *bytes = v4 ? (void *)&address.v4.sin_addr : &address.v6.sin6_addr;

	memset(&address, 0, sizeof(address));
	address.any.sa_family = family;
	expect_eq(inet_pton(family, variable(host, v4 ? "ip" : "ip6"), bytes),
		  1);
	return address;
}

void host_enter(enum host host)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "/run/netns/%s", variable(host, "ns"));
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || setns(fd, CLONE_NEWNET))
		fail("cannot enter %s: %m", path);
	close(fd);
}

void host_run(enum host host, const char *format, ...)
{
	va_list args;
	char *command;

	va_start(args, format);
	expect(vasprintf(&command, format, args) >= 0);
	va_end(args);
	host_enter(host);
	if (system(command))
		fail("failed: %s", command);
	free(command);
}

const char *host_output(enum host host, const char *format, ...)
{
	char *command, *text = NULL;
	size_t size = 0;
	FILE *output;
	va_list args;

	va_start(args, format);
	expect(vasprintf(&command, format, args) >= 0);
	va_end(args);
	host_enter(host);
	output = expect_ptr(popen(command, "r"));
	if (getdelim(&text, &size, 0, output) < 0)
		text = "";
	if (pclose(output))
		fail("failed: %s", command);
	free(command);
	return text;
}

struct command {
	enum host host;
	char text[256];
};

static void run_command(const void *data)
{
	const struct command *command = data;

	host_run(command->host, "%s", command->text);
}

void host_defer(enum host host, const char *format, ...)
{
	struct command command = { .host = host };
	va_list args;

	va_start(args, format);
	expect_between(vsnprintf(command.text, sizeof(command.text), format,
				 args),
		       1, sizeof(command.text) - 1);
	va_end(args);
	defer(run_command, &command, sizeof(command));
}

void host_netem(enum host host, const char *impairment)
{
	const char *usual = getenv("WEFT_NETEM") ?: "";
	static bool applied[HOST_B + 1];

	host_run(host, "exec tc qdisc replace dev %s root netem %s",
		 host_netdev(host), impairment);
	if (!applied[host] && *usual)
		host_defer(host, "exec tc qdisc add dev %s root netem %s",
			   host_netdev(host), usual);
	if (!applied[host])
		host_defer(host, "exec tc qdisc delete dev %s root",
			   host_netdev(host));
	applied[host] = true;
}

static const char *link_type(void)
{
	return getenv("driver") ?: "weft";
}

bool links_are_roce(void)
{
	return !strcmp(link_type(), "weft_roce");
}

void link_add(enum host host)
{
	host_run(host, "exec rdma link add %s type %s netdev %s",
		 host_link(host), link_type(), host_netdev(host));
}

void link_delete(enum host host)
{
	host_run(host, "exec rdma link delete %s", host_link(host));
}

void expect_link_gone(enum host host, int64_t since, int limit)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s",
		 host_link(host));
	while (!access(path, F_OK) && now_ms() - since <= limit)
		usleep(20000);
	expect_between(now_ms() - since, 0, limit);
}

static int open_setting(enum host host, const char *name, int flags)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/weft/%s",
		 host_link(host), name);
	fd = open(path, flags | O_CLOEXEC);
	if (fd < 0)
		fail("cannot open %s: %m", path);
	return fd;
}

const char *link_get(enum host host, const char *name)
{
	int fd = open_setting(host, name, O_RDONLY);
	char text[4096];
	ssize_t size = read(fd, text, sizeof(text));

	if (size < 0)
		fail("cannot read %s: %m", name);
	close(fd);
	if (size && text[size - 1] == '\n')
		size--;
	return expect_ptr(strndup(text, size));
}

static int write_setting(enum host host, const char *name, const char *value)
{
	int fd = open_setting(host, name, O_WRONLY);
	int error = dprintf(fd, "%s\n", value) < 0 ? errno : 0;

	close(fd);
	return error;
}

static void restore_setting(const void *data)
{
	const struct setting *old = data;

	expect_ok(write_setting(old->host, old->name, old->value));
}

int link_set(enum host host, const char *name, const char *value)
{
	struct setting old = { .host = host };
	int error;

	snprintf(old.name, sizeof(old.name), "%s", name);
	snprintf(old.value, sizeof(old.value), "%s", link_get(host, name));
	error = write_setting(host, name, value);
	if (!error)
		defer(restore_setting, &old, sizeof(old));
	return error;
}

long link_counter(enum host host, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path),
		 "/sys/class/infiniband/%s/ports/1/hw_counters/%s",
		 host_link(host), name);
	return kernel_number(path);
}
