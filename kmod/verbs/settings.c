// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A link's settings, and the sysfs files in /sys/class/infiniband/LINK/weft/
 * that show and change them.
 */
#include "datagram/datagram.h"
#include "verbs/verbs.h"

/* Above Linux's ephemeral ports, so that no socket gets it by chance. */
#define DATAGRAM_PORT 61791

const struct weft_settings weft_default_settings = {
	.crc = true,
	.frames = WEFT_FRAMES_AUTO,
	.extensions = true,
	.offload = true,
	.mpa_revision = 2,
	.rtr = WEFT_RTR_READ | WEFT_RTR_WRITE,
	.immediate = WEFT_IMMEDIATE_AUTO,
	.assumed_reads = 8,
	.setup_timeout_ms = 10 * MSEC_PER_SEC,
	.peer_timeout_ms = 30 * MSEC_PER_SEC,
	.close_timeout_ms = 60 * MSEC_PER_SEC,
	.receive_wait_ms = 2 * MSEC_PER_SEC,
	.rendezvous_port = ROCE_V2_UDP_DPORT,
	.datagram_port = DATAGRAM_PORT,
};

struct setting {
	struct device_attribute attr;
	size_t offset;
	void (*changed)(struct weft_link *link);
};

static size_t size_of(const struct weft_syntax *syntax)
{
	if (syntax->kind == WEFT_SYNTAX_ALGORITHM)
		return WEFT_CONGESTION_NAME;
	return sizeof(u32);
}

static bool parse(const struct weft_syntax *syntax, const char *text,
		  void *value)
{
	if (!weft_syntax_parse(syntax, text, value))
		return false;
	if (syntax->kind != WEFT_SYNTAX_ALGORITHM ||
	    !strcasecmp(text, "default"))
		return true;
	return strscpy(value, text, WEFT_CONGESTION_NAME) > 0 &&
	       !weft_socket_check_congestion(text);
}

static ssize_t format_set(const char *const *words, u32 set, char *text)
{
	int length = 0;

	if (!set)
		return sysfs_emit(text, "none\n");
	while (set) {
		int index = __fls(set);

		set &= ~BIT(index);
		length += sysfs_emit_at(text, length, "%s%c", words[index],
					set ? ',' : '\n');
	}
	return length;
}

static ssize_t format(const struct weft_syntax *syntax, const void *value,
		      char *text)
{
	const u32 *number = value;
	const char *name = value;

	switch (syntax->kind) {
	case WEFT_SYNTAX_NUMBER:
		return sysfs_emit(text, "%u\n", *number);
	case WEFT_SYNTAX_WORD:
		return sysfs_emit(text, "%s\n", syntax->words[*number]);
	case WEFT_SYNTAX_SET:
		return format_set(syntax->words, *number, text);
	default:
		return sysfs_emit(text, "%s\n", *name ? name : "default");
	}
}

/*
 * In other network namespaces @dev is a copy that the core has made, and not
 * part of the link, so container_of() would be wrong.
 */
static struct weft_link *link_of(struct device *dev)
{
	return to_weft_link(rdma_device_to_ibdev(dev));
}

static ssize_t setting_show(struct device *dev, struct device_attribute *attr,
			    char *text)
{
	const struct setting *setting = container_of(attr, struct setting,
						     attr);
	struct weft_link *link = link_of(dev);
	struct weft_settings settings;

	spin_lock(&link->settings_lock);
	settings = link->settings;
	spin_unlock(&link->settings_lock);
	return format(weft_syntax_of(attr->attr.name),
		      (void *)&settings + setting->offset, text);
}

static ssize_t setting_store(struct device *dev, struct device_attribute *attr,
			     const char *input, size_t length)
{
	const struct setting *setting = container_of(attr, struct setting,
						     attr);
	const struct weft_syntax *syntax = weft_syntax_of(attr->attr.name);
	struct weft_link *link = link_of(dev);
	struct weft_settings parsed = {};
	void *value = (void *)&parsed + setting->offset;
	char text[64];

	if (strscpy(text, input, sizeof(text)) < 0 ||
	    !parse(syntax, strim(text), value)) {
		ibdev_warn_ratelimited(&link->ibdev, "%s takes %s\n",
				       attr->attr.name, syntax->expected);
		return -EINVAL;
	}
	spin_lock(&link->settings_lock);
	memcpy((void *)&link->settings + setting->offset, value,
	       size_of(syntax));
	spin_unlock(&link->settings_lock);
	if (setting->changed)
		setting->changed(link);
	return length;
}

static void refresh_offload(struct weft_link *link)
{
	weft_offload_refresh();
}

/* proto/syntax.c has a row for each. */
#define SETTING(field, _changed)                                 \
	static struct setting field##_setting = {                \
		.attr.attr = { .name = #field, .mode = 0644 },   \
		.attr.show = setting_show,                       \
		.attr.store = setting_store,                     \
		.offset = offsetof(struct weft_settings, field), \
		.changed = _changed,                             \
	}

SETTING(crc, NULL);
SETTING(extensions, NULL);
SETTING(markers, NULL);
SETTING(offload, refresh_offload);
SETTING(frames, NULL);
SETTING(immediate, NULL);
SETTING(rtr, NULL);
SETTING(mpa_revision, NULL);
SETTING(assumed_reads, NULL);
SETTING(setup_timeout_ms, NULL);
SETTING(peer_timeout_ms, NULL);
SETTING(close_timeout_ms, NULL);
SETTING(receive_wait_ms, NULL);
SETTING(rendezvous_port, NULL);
SETTING(congestion, NULL);
SETTING(datagram_port, weft_endpoints_rebind);

/* An iWARP link has all but the first. */
static struct attribute *attributes[] = {
	&datagram_port_setting.attr.attr,
	&crc_setting.attr.attr,
	&extensions_setting.attr.attr,
	&markers_setting.attr.attr,
	&offload_setting.attr.attr,
	&frames_setting.attr.attr,
	&immediate_setting.attr.attr,
	&rtr_setting.attr.attr,
	&mpa_revision_setting.attr.attr,
	&assumed_reads_setting.attr.attr,
	&setup_timeout_ms_setting.attr.attr,
	&peer_timeout_ms_setting.attr.attr,
	&close_timeout_ms_setting.attr.attr,
	&receive_wait_ms_setting.attr.attr,
	&rendezvous_port_setting.attr.attr,
	&congestion_setting.attr.attr,
	NULL,
};

const struct attribute_group weft_iwarp_settings = {
	.name = "weft",
	.attrs = attributes + 1,
};

const struct attribute_group weft_roce_settings = {
	.name = "weft",
	.attrs = attributes,
};
