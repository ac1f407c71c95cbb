// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The module, and the files through which tests drive it. */
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/nsproxy.h>

#include "model.h"

static const struct model_switches defaults = {
	.tid_limit = MODEL_TIDS,
	.abort_replies = 2,
};

struct model_counts model_counts;
struct model_switches model_switches;
static struct dentry *folder;

void model_violation(const char *format, ...)
{
	struct va_format reason = { .fmt = format };
	va_list arguments;

	/* The first few are the cause, and the rest its consequences. */
	if (atomic_inc_return(&model_counts.violations) > 20)
		return;
	va_start(arguments, format);
	reason.va = &arguments;
	pr_err("t3model: violation: %pV\n", &reason);
	va_end(arguments);
}

static int get_switch(void *field, u64 *value)
{
	*value = READ_ONCE(*(u32 *)field);
	return 0;
}

static int set_switch(void *field, u64 value)
{
	if (value > U32_MAX)
		return -ERANGE;
	WRITE_ONCE(*(u32 *)field, value);
	model_engine_kick();
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(switch_ops, get_switch, set_switch, "%llu\n");

static int get_host_entries(void *unused, u64 *value)
{
	rtnl_lock();
	*value = model_card_host_entries();
	rtnl_unlock();
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(host_entries_ops, get_host_entries, NULL, "%llu\n");

/* The wire is in the writer's namespace, which becomes the adapter's own. */
static int attach(const char *wire_name, const char *port_name, int index)
{
	struct net_device *wire;
	int err;

	if (model_adapter.port[0])
		return -EBUSY;
	wire = __dev_get_by_name(current->nsproxy->net_ns, wire_name);
	if (!wire)
		return -ENODEV;
	memset(&model_counts, 0, sizeof(model_counts));
	err = model_port_attach(wire, port_name, index);
	return err ?: model_card_plug();
}

static void detach(void)
{
	if (model_adapter.port[0]) {
		model_card_unplug();
		model_port_detach();
	}
	model_switches = defaults;
}

static int obey(const char *command)
{
	char wire[IFNAMSIZ], port[IFNAMSIZ];
	int index;

	if (sscanf(command, "attach %15s %15s %d", wire, port, &index) == 3)
		return attach(wire, port, index);
	if (!model_adapter.port[0])
		return -ENODEV;
	if (sysfs_streq(command, "plug"))
		return model_card_plug();
	if (sysfs_streq(command, "unplug")) {
		model_card_unplug();
	} else if (sysfs_streq(command, "reset")) {
		model_card_unplug();
		return model_card_plug();
	} else if (sysfs_streq(command, "detach")) {
		detach();
	} else {
		return -EINVAL;
	}
	return 0;
}

static ssize_t write_command(struct file *file, const char __user *text,
			     size_t length, loff_t *position)
{
	char command[64] = "";
	int err;

	if (length >= sizeof(command))
		return -EINVAL;
	if (copy_from_user(command, text, length))
		return -EFAULT;
	rtnl_lock();
	err = obey(command);
	rtnl_unlock();
	return err ?: length;
}

static const struct file_operations command_ops = {
	.owner = THIS_MODULE,
	.write = write_command,
};

#define ADD_COUNT(name) \
	debugfs_create_ulong(#name, 0444, folder, &model_counts.name)
#define ADD_SWITCH(name)                                                      \
	debugfs_create_file_unsafe(#name, 0644, folder, &model_switches.name, \
				   &switch_ops)

static void add_files(void)
{
	folder = debugfs_create_dir("t3model", NULL);
	debugfs_create_file("command", 0200, folder, NULL, &command_ops);
	debugfs_create_file_unsafe("host_entries", 0444, folder, NULL,
				   &host_entries_ops);
	debugfs_create_atomic_t("violations", 0444, folder,
				&model_counts.violations);
	ADD_COUNT(tx_bytes);
	ADD_COUNT(rx_bytes);
	ADD_COUNT(active_opens);
	ADD_COUNT(passive_opens);
	ADD_COUNT(declined);
	ADD_COUNT(tids);
	ADD_COUNT(servers);
	ADD_COUNT(host_aborts);
	ADD_COUNT(peer_aborts);
	ADD_COUNT(crossing_aborts);
	ADD_COUNT(closes);
	ADD_COUNT(inline_requests);
	ADD_COUNT(gather_requests);
	ADD_SWITCH(tid_limit);
	ADD_SWITCH(open_error);
	ADD_SWITCH(split);
	ADD_SWITCH(control_delay_ms);
	ADD_SWITCH(cross_aborts);
	ADD_SWITCH(abort_replies);
	ADD_SWITCH(close_costs_credit);
	ADD_SWITCH(empty_acks);
	ADD_SWITCH(negative_advice);
	ADD_SWITCH(stall);
	ADD_SWITCH(t3a);
}

static int __init model_init(void)
{
	int err;

	model_switches = defaults;
	cxgb3_offload_init();
	err = model_card_init();
	if (err)
		return err;
	err = model_port_init();
	if (err) {
		model_card_exit();
		return err;
	}
	add_files();
	return 0;
}
module_init(model_init);

static void __exit model_exit(void)
{
	debugfs_remove(folder);
	rtnl_lock();
	detach();
	rtnl_unlock();
	model_port_exit();
	/* cxgb3 frees its L2 table from a callback. */
	rcu_barrier();
	model_card_exit();
}
module_exit(model_exit);

MODULE_DESCRIPTION(
	"A model of a Chelsio T3 under cxgb3's offload code, for weft's tests");
MODULE_LICENSE("Dual BSD/GPL");
