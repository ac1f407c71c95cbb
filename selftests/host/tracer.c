// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * This program's ibv_open_device() comes before the library's, as a preloaded
 * tracer's does. It must see no device that the provider has made up.
 */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <string.h>

#include "lib/host.h"

static int calls;

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *(*real)(struct ibv_device *device) =
		expect_ptr(dlsym(RTLD_NEXT, "ibv_open_device"));

	calls++;
	return real(device);
}

static void test_wrapper(void)
{
	struct ibv_device **device = expect_ptr(ibv_get_device_list(NULL));

	expect_eq(calls, 0);
	while (*device && strcmp((*device)->name, host_link(HOST_A)))
		device++;
	expect_ptr(ibv_open_device(expect_ptr(*device)));
	expect_eq(calls, 1);
}

/* Python's ctypes loads libibverbs with dlopen(), and keeps its names local. */
static void test_dlopen(void)
{
	host_run(HOST_A, "exec python3 -I -S -c '%s' %s",
		 "import ctypes as c, sys\n"
		 "verbs = c.CDLL(\"libibverbs.so.1\")\n"
		 "verbs.ibv_get_device_list.restype = c.POINTER(c.c_void_p)\n"
		 "verbs.ibv_get_device_name.restype = c.c_char_p\n"
		 "verbs.ibv_open_device.restype = c.c_void_p\n"
		 "count = c.c_int()\n"
		 "found = verbs.ibv_get_device_list(c.byref(count))\n"
		 "devices = map(c.c_void_p, found[:count.value])\n"
		 "named = {verbs.ibv_get_device_name(d): d for d in devices}\n"
		 "assert verbs.ibv_open_device(named[sys.argv[1].encode()])\n",
		 host_link(HOST_A));
}

/* Some loaders clobber registers when they resolve a TLS descriptor. */
static void test_tls(void)
{
	host_run(HOST_A,
		 "exec grep -q __tls_get_addr /usr/lib/*/libibverbs/libweft-rdmav34.so");
}

static const struct test_case cases[] = {
	{ "wrapper", test_wrapper, 0 },
	{ "dlopen", test_dlopen, 0 },
	{ "tls-dialect", test_tls, 0 },
};

int main(int argc, char **argv)
{
	return ktap_main(cases, ARRAY_SIZE(cases), argc, argv);
}
