// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Looks for the usual traps, and says how to get out of each. */
#include <errno.h>
#include <glob.h>
#include <infiniband/verbs.h>
#include <linux/capability.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "ctl.h"
#include "weft-abi.h"

#define LEAST_MEMLOCK_KIB 65536
#define NVME_PORT 4420
#define NFS_PORT 20049
#define MAX_PORTS 64

static unsigned int findings;

/* A newline in the text parts the problem from its fix. */
static __printf(2, 3) void find(const char *check, const char *format, ...)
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

static bool exists(const char *path)
{
	return !access(path, F_OK);
}

/* Returns false if links cannot be added. */
static bool check_module(void)
{
	static const char *const argv[] = { "modinfo", "-F", "vermagic", "weft",
					    NULL };
	struct utsname host;
	bool missing, fits;
	char *built_for;

	if (exists("/sys/module/weft"))
		return true;
	uname(&host);
	missing = run_program(argv, &built_for);
	built_for[strcspn(built_for, "\n ")] = '\0';
	fits = !missing && !strcmp(built_for, host.release);
	if (missing)
		find("module",
		     "weft is not installed for Linux %s\ninstall this kernel's headers, then run \"dkms autoinstall\" or \"make install\"",
		     host.release);
	else if (!fits)
		find("module",
		     "weft was built for Linux %s, but this is %s\nbuild it again, with \"dkms autoinstall\" or \"make install\"",
		     built_for, host.release);
	free(built_for);
	return fits;
}

static bool check_rdma_tool(void)
{
	static const char *const argv[] = { "rdma", "link", "show", NULL };
	char *output;
	bool fails = run_program(argv, &output) && exists(DEVICES);

	output[strcspn(output, "\n")] = '\0';
	if (fails)
		find("rdma", "the rdma tool fails: %s\ninstall iproute2",
		     output);
	free(output);
	return !fails;
}

/* Zero if the link has no device for programs. */
static long kernel_abi(const char *link)
{
	char text[MAX_VALUE];
	glob_t folders = {};
	long abi = 0;

	glob("/sys/class/infiniband_verbs/uverbs*", 0, NULL, &folders);
	for (size_t i = 0; i < folders.gl_pathc; i++)
		if (!read_line(text, "%s/ibdev", folders.gl_pathv[i]) &&
		    !strcmp(text, link) &&
		    !read_line(text, "%s/abi_version", folders.gl_pathv[i]))
			abi = strtol(text, NULL, 10);
	globfree(&folders);
	return abi;
}

static int open_link(const char *link)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	int error = ENODEV;

	for (size_t i = 0; devices && devices[i]; i++) {
		struct ibv_context *context;

		if (strcmp(ibv_get_device_name(devices[i]), link))
			continue;
		context = ibv_open_device(devices[i]);
		error = context ? 0 : errno;
		if (context)
			ibv_close_device(context);
	}
	if (devices)
		ibv_free_device_list(devices);
	return error;
}

static void check_provider(const char *link)
{
	long abi = kernel_abi(link);
	int error;

	if (!abi) {
		find("uverbs",
		     "programs have no way to reach %s\nmodprobe ib_uverbs",
		     link);
		return;
	}
	if (abi != WEFT_ABI_VERSION) {
		find("provider",
		     "the module of %s has ABI %ld, but the programs have %d\ninstall both from one release of weft, and reload the module",
		     link, abi, WEFT_ABI_VERSION);
		return;
	}
	error = open_link(link);
	if (error == ENODEV)
		find("provider",
		     "libibverbs hides %s: it has no provider for it, or no file in /dev/infiniband\ninstall a weft that knows this libibverbs, with its file in /etc/libibverbs.d; in a container, pass /dev/infiniband in",
		     link);
	else if (error)
		find("provider",
		     "%s cannot be opened: %s\nlet this user read and write the files in /dev/infiniband",
		     link, strerror(error));
}

static bool is_t3_port(const char *netdev)
{
	struct ethtool_drvinfo info = { .cmd = ETHTOOL_GDRVINFO };
	struct ifreq request = { .ifr_data = (void *)&info };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return false;
	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", netdev);
	ioctl(fd, SIOCETHTOOL, &request);
	close(fd);
	return !strcmp(info.driver, "cxgb3");
}

static void check_datagram_port(const char *link)
{
	char port[MAX_VALUE];

	if (get_counter(link, "unbound_gids") &&
	    !get_setting(link, "datagram_port", port))
		find("datagram_port",
		     "%s cannot receive on UDP port %s at one of its addresses, which so has no UD and no rdma_cm\nstop what \"ss -uanp sport = :%s\" shows, then weftctl set %s datagram_port %s",
		     link, port, port, link, port);
}

/* Those before @link in @devices are older. */
static void check_link(const struct device *devices, const struct device *link)
{
	char offload[MAX_VALUE];

	check_provider(link->name);
	check_datagram_port(link->name);
	if (!link->active)
		find("down",
		     "%s is down\nip link set %s up, and check its cable",
		     link->name, *link->netdev ? link->netdev : "NETDEV");
	if (!*link->netdev)
		return;
	for (const struct device *other = devices; other < link; other++)
		if (!strcmp(other->netdev, link->netdev))
			find("shadowed",
			     "%s is ahead of %s on %s, and gets its connections\nrdma link delete %s, or unload its driver",
			     other->name, link->name, link->netdev,
			     other->name);
	if (!link->roce && is_t3_port(link->netdev) &&
	    !exists("/sys/module/weft_t3") &&
	    !get_setting(link->name, "offload", offload) &&
	    strcmp(offload, "off"))
		find("t3",
		     "%s is a port of a Chelsio T3, but weft_t3 is not loaded\nmodprobe weft_t3 (experimental; it bypasses netfilter), or weftctl set %s offload off",
		     link->netdev, link->name);
}

/* Returns false if there are links, and all are of type weft_roce. */
static bool check_links(void)
{
	size_t count, links = 0, roce = 0;
	struct device *devices = list_devices(&count);

	for (size_t i = 0; i < count; i++) {
		links += devices[i].weft;
		roce += devices[i].roce;
		if (devices[i].weft)
			check_link(devices, &devices[i]);
	}
	free(devices);
	if (!links)
		find("link",
		     "there is no weft link\nrdma link add weft0 type weft netdev NETDEV, or name one in /etc/weft.conf");
	else if (!exists("/dev/infiniband/rdma_cm"))
		find("rdma_cm",
		     "programs cannot connect without /dev/infiniband/rdma_cm\nmodprobe rdma_ucm");
	return !links || roce < links;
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
	     "this user can pin only %lu KiB, queues and registered memory included\nraise memlock in /etc/security/limits.conf, or a service's LimitMEMLOCK",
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

static bool weft_listens_on(unsigned int port)
{
	static const char *const argv[] = { "rdma", "resource", "show", "cm_id",
					    NULL };
	char *output, *rest, *line, suffix[16], link[MAX_NAME];
	bool found = false;

	snprintf(suffix, sizeof(suffix), ":%u ", port);
	run_program(argv, &output);
	for (rest = output; (line = strsep(&rest, "\n"));)
		found |= strstr(line, " LISTEN ") && strstr(line, suffix) &&
			 sscanf(line, "%*s %63[^/ ]", link) == 1 &&
			 is_weft_link(link);
	free(output);
	return found;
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
	if (check_module() && check_rdma_tool())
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
