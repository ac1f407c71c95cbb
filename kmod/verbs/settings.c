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

struct setting;

struct syntax {
	size_t size; /* of the value */
	int (*parse)(const struct setting *setting, char *text, void *value);
	ssize_t (*format)(const struct setting *setting, const void *value,
			  char *text);
};

struct setting {
	struct device_attribute attr;
	const struct syntax *syntax;
	size_t offset;
	const char *expected;
	const char *const *words; /* ends with NULL */
	u32 min;
	u32 max;
	void (*changed)(struct weft_link *link);
};

static int find_word(const char *const *words, const char *text)
{
	for (int i = 0; words[i]; i++)
		if (!strcasecmp(words[i], text))
			return i;
	return -EINVAL;
}

static int parse_word(const struct setting *setting, char *text, void *value)
{
	int index = find_word(setting->words, text);

	*(u32 *)value = index;
	return min(index, 0);
}

static ssize_t format_word(const struct setting *setting, const void *value,
			   char *text)
{
	return sysfs_emit(text, "%s\n", setting->words[*(const u32 *)value]);
}

static int parse_number(const struct setting *setting, char *text, void *value)
{
	u32 *number = value;

	if (kstrtou32(text, 10, number))
		return -EINVAL;
	return *number >= setting->min && *number <= setting->max ? 0 : -EINVAL;
}

static ssize_t format_number(const struct setting *setting, const void *value,
			     char *text)
{
	return sysfs_emit(text, "%u\n", *(const u32 *)value);
}

/* A RoCE NIC or rxe would take what comes to UDP port 4791 for its own. */
static int parse_udp_port(const struct setting *setting, char *text,
			  void *value)
{
	int err = parse_number(setting, text, value);

	return err ?: *(u32 *)value == ROCE_V2_UDP_DPORT ? -EINVAL : 0;
}

/* Word i stands for bit i. */
static int parse_set(const struct setting *setting, char *text, void *value)
{
	u32 *set = value;

	*set = 0;
	if (!strcasecmp(text, "none"))
		return 0;
	while (text) {
		int index = find_word(setting->words,
				      strim(strsep(&text, ",")));

		if (index < 0)
			return index;
		*set |= BIT(index);
	}
	return 0;
}

static ssize_t format_set(const struct setting *setting, const void *value,
			  char *text)
{
	u32 set = *(const u32 *)value;
	int length = 0;

	if (!set)
		return sysfs_emit(text, "none\n");
	while (set) {
		int index = __fls(set);

		set &= ~BIT(index);
		length += sysfs_emit_at(text, length, "%s%c",
					setting->words[index],
					set ? ',' : '\n');
	}
	return length;
}

static int parse_congestion(const struct setting *setting, char *text,
			    void *value)
{
	if (!strcasecmp(text, "default"))
		return 0;
	if (!*text || strscpy(value, text, setting->syntax->size) < 0)
		return -EINVAL;
	return weft_socket_check_congestion(text) ? -EINVAL : 0;
}

static ssize_t format_congestion(const struct setting *setting,
				 const void *value, char *text)
{
	const char *name = value;

	return sysfs_emit(text, "%s\n", *name ? name : "default");
}

static const struct syntax word = { sizeof(u32), parse_word, format_word };
static const struct syntax number = { sizeof(u32), parse_number,
				      format_number };
static const struct syntax udp_port = { sizeof(u32), parse_udp_port,
					format_number };
static const struct syntax set = { sizeof(u32), parse_set, format_set };
static const struct syntax algorithm = { WEFT_CONGESTION_NAME, parse_congestion,
					 format_congestion };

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
	return setting->syntax->format(setting,
				       (void *)&settings + setting->offset,
				       text);
}

static ssize_t setting_store(struct device *dev, struct device_attribute *attr,
			     const char *input, size_t length)
{
	const struct setting *setting = container_of(attr, struct setting,
						     attr);
	struct weft_link *link = link_of(dev);
	struct weft_settings parsed = {};
	void *value = (void *)&parsed + setting->offset;
	char text[64];

	if (strscpy(text, input, sizeof(text)) < 0 ||
	    setting->syntax->parse(setting, strim(text), value)) {
		ibdev_warn_ratelimited(&link->ibdev, "%s takes %s\n",
				       attr->attr.name, setting->expected);
		return -EINVAL;
	}
	spin_lock(&link->settings_lock);
	memcpy((void *)&link->settings + setting->offset, value,
	       setting->syntax->size);
	spin_unlock(&link->settings_lock);
	if (setting->changed)
		setting->changed(link);
	return length;
}

static void refresh_offload(struct weft_link *link)
{
	weft_offload_refresh();
}

#define SETTING(field, _syntax, _expected, ...)                  \
	static struct setting field##_setting = {                \
		.attr.attr = { .name = #field, .mode = 0644 },   \
		.attr.show = setting_show,                       \
		.attr.store = setting_store,                     \
		.syntax = &(_syntax),                            \
		.offset = offsetof(struct weft_settings, field), \
		.expected = _expected,                           \
		__VA_ARGS__                                      \
	}

static const char *const off_on[] = { "off", "on", NULL };
static const char *const off_auto[] = { "off", "auto", NULL };
static const char *const frame_sizes[] = { "auto", "mss", "large", NULL };
static const char *const halves[] = { "auto", "first", "last", NULL };
static const char *const rtr_types[] = { "send", "write", "read", NULL };

SETTING(crc, word, "on or off", .words = off_on);
SETTING(extensions, word, "on or off", .words = off_on);
SETTING(markers, word, "on or off", .words = off_on);
SETTING(offload, word, "auto or off", .words = off_auto,
	.changed = refresh_offload);
SETTING(frames, word, "auto, mss or large", .words = frame_sizes);
SETTING(immediate, word, "auto, first or last", .words = halves);
SETTING(rtr, set, "none, or a list of read, write and send",
	.words = rtr_types);
SETTING(mpa_revision, number, "1 or 2", .min = 1, .max = 2);
SETTING(assumed_reads, number, "1 to 128", .min = 1, .max = WEFT_MAX_READS);
SETTING(setup_timeout_ms, number, "100 to 60000", .min = 100, .max = 60000);
SETTING(peer_timeout_ms, number, "0 to 3600000", .max = WEFT_MAX_WAIT_MS);
SETTING(close_timeout_ms, number, "100 to 3600000", .min = 100,
	.max = WEFT_MAX_WAIT_MS);
SETTING(receive_wait_ms, number, "0 to 3600000", .max = WEFT_MAX_WAIT_MS);
SETTING(rendezvous_port, number, "1024 to 65535", .min = 1024, .max = U16_MAX);
SETTING(congestion, algorithm, "default, or an algorithm that TCP has");
SETTING(datagram_port, udp_port, "1024 to 65535, except 4791", .min = 1024,
	.max = U16_MAX, .changed = weft_endpoints_rebind);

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
