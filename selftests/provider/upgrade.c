// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Releases of libibverbs that do not exist yet. The provider finds the private
 * functions with dlsym(), so a dlsym() of our own can hide or alter them.
 */
#include <dlfcn.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../lib/rdma_core.h"
#include "provider/lib/mock.h"

/* More than any release has. */
#define SLOTS 100
#define LAST_SLOT ((int)(sizeof(struct weft_op_table) / sizeof(weft_op_fn)) - 1)

/* How the library differs from the real one. */
static struct {
	const char *hidden; /* a glob of symbols that it lacks */
	int from, to; /* a slot that moves, shifting those between */
	bool other_context;
	bool other_qp;
	bool must_refuse;
} future;

static struct {
	void (*register_driver)(const void *driver);
	void (*set_ops)(void *context, const struct weft_op_table *ops);
	void *(*alloc_context)(struct ibv_device *device, int fd, size_t size,
			       void *offset, uint32_t driver_id);
} real;

/* The last table that the provider set, in this process or a child. */
static struct weft_op_table *last_table;

static int future_slot(int slot)
{
	if (slot == future.from)
		return future.to;
	if (slot > future.from && slot <= future.to)
		return slot - 1;
	if (slot < future.from && slot >= future.to)
		return slot + 1;
	return slot;
}

static void register_driver(const void *driver)
{
	if (future.must_refuse)
		fail("the provider registered itself");
	real.register_driver(driver);
}

static void set_ops(void *context, const struct weft_op_table *ops)
{
	struct weft_op_table table;

	*last_table = *ops;
	for (int i = 0; i <= LAST_SLOT; i++)
		table.slot[i] = ops->slot[future_slot(i)];
	real.set_ops(context, &table);
}

/* In another kind of context, the device is not where the provider looks. */
static void *alloc_context(struct ibv_device *device, int fd, size_t size,
			   void *offset, uint32_t driver_id)
{
	static struct weft_core_device other = { .references = 1 };

	return real.alloc_context(future.other_context ? &other.ibv : device,
				  fd, size, offset, driver_id);
}

void *dlsym(void *handle, const char *name)
{
	void *(*next)(void *handle, const char *name) =
		expect_ptr(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34"));
	void *address = next(handle, name);

	if (!address || (future.hidden && !fnmatch(future.hidden, name, 0)))
		return NULL;
	if (!fnmatch("verbs_register_driver_*", name, 0)) {
		real.register_driver = address;
		return register_driver;
	}
	if (!strcmp(name, "verbs_set_ops")) {
		real.set_ops = address;
		return set_ops;
	}
	if (!strcmp(name, "_verbs_init_and_alloc_context")) {
		real.alloc_context = address;
		return alloc_context;
	}
	return address;
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	struct ibv_qp_ex *(*next)(struct ibv_qp *qp) = dlsym(RTLD_NEXT,
							     "ibv_qp_to_qp_ex");

	return future.other_qp ? NULL : next(qp);
}

static void expect_refusal(const char *reason)
{
	const char *message;

	future.must_refuse = true;
	message = mock_refusal();
	expect(message && strstr(message, reason));
	future.must_refuse = false;
}

static void test_unknown_abi(void)
{
	future.hidden = "verbs_register_driver_*";
	expect_refusal("(unknown private ABI)");
}

static void test_missing_function(void)
{
	future.hidden = "ibv_cmd_create_qp";
	expect_refusal("(ibv_cmd_create_qp)");
}

static void test_unknown_context(void)
{
	future.other_context = true;
	expect_refusal("(unknown context)");
}

static void test_unknown_qp(void)
{
	future.other_qp = true;
	expect_refusal("(unknown QP)");
}

/* In a child, since a process loads the provider only once. */
static struct weft_op_table table_in_use(void)
{
	pid_t child = fork_tied();
	int status;

	if (!child) {
		mock_open();
		_exit(0);
	}
	expect_eq(waitpid(child, &status, 0), child);
	expect_eq(status, 0);
	return *last_table;
}

/* The provider has to refuse exactly when one of its own slots has moved. */
static void try_move(const struct weft_op_table *used, int from, int to)
{
	bool moved = false;

	future.from = from;
	future.to = to;
	for (int i = 0; i <= LAST_SLOT; i++)
		moved |= used->slot[i] && future_slot(i) != i;
	if (moved)
		expect_refusal("(unknown op table)");
	else
		expect(!mock_refusal());
}

static void test_slot_added(void)
{
	struct weft_op_table used = table_in_use();

	for (int i = 0; i < SLOTS; i++)
		try_move(&used, LAST_SLOT, i);
}

static void test_slot_removed(void)
{
	struct weft_op_table used = table_in_use();

	for (int i = 0; i < SLOTS; i++)
		try_move(&used, i, LAST_SLOT);
}

/* As when one slot is removed and another added: the table keeps its length. */
static void test_slot_moved(void)
{
	struct weft_op_table used = table_in_use();

	for (int i = 0; i < SLOTS; i++)
		try_move(&used, i, i + test_arg());
}

static const struct test_case cases[] = {
	{ .name = "unknown_abi", .run = test_unknown_abi },
	{ .name = "missing_function", .run = test_missing_function },
	{ .name = "unknown_context", .run = test_unknown_context },
	{ .name = "unknown_qp", .run = test_unknown_qp },
	{ .name = "slot_added", .run = test_slot_added },
	{ .name = "slot_removed", .run = test_slot_removed },
	{ .name = "slot_moved_by_1", .run = test_slot_moved, .arg = 1 },
	{ .name = "slot_moved_by_10", .run = test_slot_moved, .arg = 10 },
};

int main(int argc, char **argv)
{
	last_table = mmap(NULL, sizeof(*last_table), PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (last_table == MAP_FAILED)
		return EXIT_FAILURE;
	return ktap_main(cases, ARRAY_SIZE(cases), argc, argv);
}
