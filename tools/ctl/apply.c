// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Adds the links that the configuration file describes. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config.h"

/* In another letter case only if that leaves no doubt. Returns false if it is absent. */
static bool find_netdev(struct config *config, const struct entry *entry,
			char name[IF_NAMESIZE])
{
	struct if_nameindex *all = if_nameindex();
	int matches = 0;

	if (!all)
		err(EXIT_FAILURE, "cannot list the netdevs");
	for (const struct if_nameindex *each = all; each->if_name; each++) {
		if (strcasecmp(each->if_name, entry->value))
			continue;
		snprintf(name, IF_NAMESIZE, "%s", each->if_name);
		matches++;
		if (!strcmp(name, entry->value)) {
			matches = 1;
			break;
		}
	}
	if_freenameindex(all);
	if (matches > 1)
		config_blame(config, entry->line,
			     "several netdevs are named like '%s': match the case of one",
			     entry->value);
	return matches == 1;
}

/* The link with that name, or else the weft link on that netdev. */
static bool find_rival(const char *link, const char *netdev,
		       struct device *found)
{
	size_t count;
	struct device *devices = list_devices(&count);

	*found = (struct device){};
	for (size_t i = 0; i < count; i++)
		if (!strcmp(devices[i].name, link) ||
		    (!*found->name && devices[i].weft &&
		     !strcmp(devices[i].netdev, netdev)))
			*found = devices[i];
	free(devices);
	return *found->name;
}

/* It tries first and asks later, as another run may be adding the same link. */
static bool ensure_link(struct config *config, const struct section *section,
			const char *netdev)
{
	int error = EEXIST;
	struct device rival;
	bool there;

	if (!is_weft_link(section->link))
		error = add_link(section->link, section_type(section), netdev);
	if (!error)
		return true;
	there = find_rival(section->link, netdev, &rival) && rival.weft &&
		!strcmp(rival.name, section->link) &&
		!strcmp(rival.netdev, netdev);
	if (!*rival.name)
		config_blame(config, section->line, "cannot add %s on %s: %s",
			     section->link, netdev, add_link_error(error));
	else if (!there && strcmp(rival.name, section->link))
		config_blame(config, section->netdev.line,
			     "%s has the link %s already", netdev, rival.name);
	else if (!there)
		config_blame(config, section->line,
			     "another RDMA device is named %s already, on %s: see \"rdma link delete\"",
			     section->link,
			     *rival.netdev ? rival.netdev : "another netdev");
	if (!there || rival.roce == !strcmp(section_type(section), ROCE_TYPE))
		return there;
	config_blame(config, section->type.line ?: section->line,
		     "%s exists, but is not of type %s: see \"rdma link delete\"",
		     section->link, section_type(section));
	return false;
}

static void apply(struct config *config, const struct section *section,
		  const char *only)
{
	char netdev[IF_NAMESIZE];

	if (only && strcasecmp(only, section->netdev.value))
		return;
	if (!find_netdev(config, &section->netdev, netdev)) {
		warnx("%s waits for the netdev %s", section->link,
		      section->netdev.value);
		return;
	}
	if ((only && strcmp(only, netdev)) ||
	    !ensure_link(config, section, netdev))
		return;
	for (size_t i = 0; i < section->setting_count; i++) {
		const struct entry *entry = &section->settings[i];

		config_blame_setting(config, entry,
				     set_setting(section->link, entry->name,
						 entry->value));
	}
}

static void describe(const struct config *config)
{
	list_begin();
	for (size_t i = 0; i < config->section_count; i++) {
		const struct section *section = &config->sections[i];

		if (!section->link)
			continue;
		record_begin();
		put_text("link", section->link);
		if (section->type.value)
			put_text("type", section->type.value);
		put_text("netdev", section->netdev.value);
		for (size_t j = 0; j < section->setting_count; j++)
			put_value(section->settings[j].name,
				  section->settings[j].value);
		record_end();
	}
	list_end();
}

int cmd_apply(char **args)
{
	const char *file = NULL, *only = NULL;
	struct config config = {};
	bool dry_run = false;
	int error;

	while (*args) {
		if (take_keyword(&args, "file"))
			file = take_word(&args, "FILE");
		else if (take_keyword(&args, "dry-run"))
			dry_run = true;
		else if (take_keyword(&args, "dev"))
			only = take_word(&args, "NETDEV");
		else
			take_nothing(args);
	}
	config.path = file ?: CONFIG_FILE;
	error = config_read(&config);
	if (error && (file || error != ENOENT))
		errx(EXIT_FAILURE, "cannot read %s: %s", config.path,
		     config_read_error(error));

	if (dry_run) {
		config_check_settings(&config);
		describe(&config);
	}
	for (size_t i = 0; !dry_run && i < config.section_count; i++)
		if (config.sections[i].link)
			apply(&config, &config.sections[i], only);
	config_free(&config);
	return config.mistaken ? EXIT_FAILURE : EXIT_SUCCESS;
}
