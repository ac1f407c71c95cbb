// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Looks for the usual traps, and says how to get out of each. */
#include <errno.h>
#include <glob.h>
#include <linux/capability.h>
#include <netinet/in.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "config.h"
#include "doctor.h"

#define LEAST_MEMLOCK_KIB 65536
#define NVME_PORT 4420
#define NFS_PORT 20049
#define MAX_PORTS 64

static unsigned int findings;

void find(const char *check, const char *format, ...)
{
	char text[512], *fix = text;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	strsep(&fix, "\n");
	findings++;
	if (!json) {
		printf("%s: %s\n    fix: %s\n", check, text, fix);
		return;
	}
	record_begin();
	put_text("check", check);
	put_text("problem", text);
	put_text("fix", fix);
	record_end();
}

/*
 * A vendor's OFED stack replaces the RDMA core with one whose structures are not
 * those in the kernel's headers.
 */
static void check_rdma_core(void)
{
	char text[MAX_VALUE];
	bool foreign;

	if (!read_line(text, "/sys/module/ib_core/taint"))
		foreign = strchr(text, 'O');
	else
		foreign = module_field("ib_core", "vermagic", text) && *text &&
			  module_field("ib_core", "intree", text) && !*text;
	if (foreign)
		find("ib_core",
		     "ib_core is not this kernel's own, as after installing a vendor's OFED stack, and weft is built for the kernel's\nremove that stack's kernel modules, or run weft in a guest: see compatibility.md");
}

static void check_config(void)
{
	struct config config = { .path = CONFIG_FILE, .quiet = true };
	int error = config_read(&config);

	config_check_settings(&config);
	/* A user may lack a right to the file that udev has. */
	if (error && error != ENOENT && error != EACCES)
		find("config",
		     "%s cannot be read, and so adds no link: %s\ncorrect it, then weftctl apply",
		     config.path, config_read_error(error));
	else if (config.mistaken)
		find("config",
		     "%s has a mistake in line %u\ncorrect what \"weftctl apply dry-run\" names, then weftctl apply",
		     config.path, config.mistaken);
	config_free(&config);
}

/* Returns false if links cannot be added. */
static bool check_module(void)
{
	char built_for[MAX_VALUE];
	struct utsname host;
	bool missing, fits;

	if (exists("/sys/module/weft"))
		return true;
	uname(&host);
	missing = !module_field("weft", "vermagic", built_for);
	fits = !missing && !strcmp(built_for, host.release);
	if (missing)
		find("module",
		     "weft is not installed for Linux %s\ninstall this kernel's headers, then run \"dkms autoinstall\" or \"make install\"",
		     host.release);
	else if (!fits)
		find("module",
		     "weft was built for Linux %s, but this is %s\nbuild it again, with \"dkms autoinstall\" or \"make install\"",
		     built_for, host.release);
	return fits;
}

/* A container's image needs no such tool, and has no modules either. */
static void check_rdma_tool(void)
{
	static const char *const argv[] = { "rdma", "-V", NULL };
	char *output;

	if (run_program(argv, &output) && exists("/lib/modules"))
		find("rdma", "the rdma tool fails: %.*s\ninstall iproute2",
		     (int)strcspn(output, "\n"), output);
	free(output);
}

static bool may_lock_any_amount(void)
{
	struct __user_cap_header_struct header = {
		.version = _LINUX_CAPABILITY_VERSION_3
	};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
	char map[MAX_VALUE];

	/* Only the first user namespace, which maps every id, can grant it. */
	if (!read_line(map, "/proc/self/uid_map") &&
	    !strstr(map, " 4294967295"))
		return false;
	syscall(SYS_capget, &header, sets);
	return sets->effective & 1U << CAP_IPC_LOCK;
}

static void check_memlock(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || may_lock_any_amount() ||
	    limit.rlim_cur / 1024 >= LEAST_MEMLOCK_KIB)
		return;
	find("memlock",
	     "this user can pin only %lu KiB of registered memory\nraise memlock in /etc/security/limits.conf, or a service's LimitMEMLOCK",
	     (unsigned long)limit.rlim_cur / 1024);
}

static bool is_taken(int family, unsigned int port)
{
	/* Either family has its port here, and zeroes for any address. */
	struct sockaddr_in6 address = { .sin6_family = family,
					.sin6_port = htons(port) };
	int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0), one = 1;
	bool taken;

	if (fd < 0)
		return false;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &one, sizeof(one));
	taken = bind(fd, (struct sockaddr *)&address, sizeof(address)) &&
		errno == EADDRINUSE;
	close(fd);
	return taken;
}

static void check_port(unsigned int port)
{
	if ((is_taken(AF_INET, port) || is_taken(AF_INET6, port)) &&
	    !weft_listens_on(port))
		find("port",
		     "TCP port %u is in use, and weft's listeners are TCP sockets too\ngive RDMA another port or address, or stop what \"ss -tanp sport = :%u\" shows",
		     port, port);
}

static void check_port_mapper(void)
{
	char name[MAX_VALUE];
	glob_t files = {};
	bool runs = false;

	glob("/proc/[0-9]*/comm", GLOB_NOSORT, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++)
		runs |= !read_line(name, "%s", files.gl_pathv[i]) &&
			!strcmp(name, "iwpmd");
	globfree(&files);
	if (runs)
		find("iwpmd",
		     "iwpmd is running, so each connect first asks the peer's port mapper, which may not exist. From another network namespace, it waits 10 s for an answer\nsystemctl mask --now iwpmd, unless the peers run it too");
}

int cmd_doctor(char **args)
{
	unsigned int ports[MAX_PORTS] = { NVME_PORT, NFS_PORT };
	bool iwarp = true;
	size_t count = 0;

	while (count < MAX_PORTS && take_keyword(&args, "port"))
		ports[count++] = take_number(&args, "PORT", UINT16_MAX);
	take_nothing(args);

	list_begin();
	check_rdma_core();
	check_rdma_tool();
	check_config();
	if (check_module())
		iwarp = check_links();
	check_memlock();
	for (size_t i = 0; iwarp && i < (count ?: 2); i++)
		check_port(ports[i]);
	if (iwarp)
		check_port_mapper();
	list_end();
	if (!findings && !json)
		puts("No problem found.");
	return findings ? EXIT_FAILURE : EXIT_SUCCESS;
}
