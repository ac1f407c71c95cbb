// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* doctor's checks of each link, its netdev and its provider. */
#include <errno.h>
#include <glob.h>
#include <infiniband/verbs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "doctor.h"
#include "weft-abi.h"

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
		     "libibverbs hides %s: it has no provider for it, or no file in /dev/infiniband\ninstall a weft that knows this libibverbs, with its file in /etc/libibverbs.d; in a container, bind-mount the folder /dev/infiniband",
		     link);
	else if (error)
		find("provider",
		     "%s cannot be opened: %s\nlet this user read and write the files in /dev/infiniband; in a container, allow the devices c 231:* too",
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

static void check_netdev(const struct device *link)
{
	struct netdev netdev;
	bool in_use;

	if (!describe_netdev(link->netdev, &netdev))
		return;
	/* A link also serves its netdev's VLANs. */
	in_use = netdev.has_address || netdev.has_vlan;
	if (!strcmp(netdev.master_kind, "vrf"))
		find("vrf",
		     "%s is on %s, in the VRF %s, whose routes a client gets only if it binds to a source address\ngive clients an address of %s, as with rping -I or nvme connect --host-traddr",
		     link->name, link->netdev, netdev.master, link->netdev);
	else if (*netdev.master && !in_use)
		find("master",
		     "%s is on %s, a port of the %s %s, and so gets no connections\nrdma link delete %s, and add it on %s",
		     link->name, link->netdev, netdev.master_kind,
		     netdev.master, link->name, netdev.master);
	else if (link->active && !in_use)
		find("address",
		     "%s is on %s, which has no IP address, or only a link-local one\nip address add ADDRESS/PREFIX dev %s",
		     link->name, link->netdev, link->netdev);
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
	check_netdev(link);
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

/* A host may well give all its links to pods. No other namespace has this file. */
static bool in_first_namespace(void)
{
	return exists("/proc/sys/net/core/netdev_budget");
}

/* Returns false if there are links, and all are of type weft_roce. */
bool check_links(void)
{
	size_t count, links = 0, roce = 0, here = 0;
	struct device *devices = list_devices(&count);

	for (size_t i = 0; i < count; i++) {
		links += devices[i].weft;
		roce += devices[i].roce;
		here += devices[i].weft && *devices[i].netdev;
		if (devices[i].weft)
			check_link(devices, &devices[i]);
	}
	free(devices);
	if (!links)
		find("link",
		     "there is no weft link\nrdma link add weft0 type weft netdev NETDEV, or name one in /etc/weft.conf");
	else if (!here && !in_first_namespace())
		find("namespace",
		     "every weft link is on a netdev of another network namespace, so no address here has one\non the host: nsenter --net --target PID rdma link add NAME type weft netdev NETDEV, for a process and a netdev of this namespace");
	else if (!exists("/dev/infiniband/rdma_cm"))
		find("rdma_cm",
		     "programs cannot connect without /dev/infiniband/rdma_cm\nmodprobe rdma_ucm");
	return !links || roce < links;
}
