// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Judges a file's settings as the module would, for a dry run and for doctor. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "config.h"
#include "proto/syntax.h"

/* @error is as from set_setting(). Zero is no mistake. */
void config_blame_setting(struct config *config, const struct entry *entry,
			  int error)
{
	if (error)
		config_blame(config, entry->line, "cannot set %s to '%s': %s",
			     entry->name, entry->value,
			     setting_error(entry->name, error));
}

/* Trying it on a socket would load its module, which a dry run must not. */
static bool tcp_has(const char *algorithm)
{
	FILE *loaded =
		fopen("/proc/sys/net/ipv4/tcp_available_congestion_control",
		      "re");
	char name[MAX_VALUE], unused[MAX_VALUE];
	bool found = !strcmp(algorithm, "default");

	/* Only the first network namespace has the list. */
	if (!loaded)
		return true;
	while (!found && fscanf(loaded, "%63s", name) == 1)
		found = !strcmp(name, algorithm);
	fclose(loaded);
	snprintf(name, sizeof(name), "tcp_%s", algorithm);
	return found || module_field(name, "name", unused);
}

static int check_setting(const struct section *section,
			 const struct entry *entry)
{
	const struct weft_syntax *syntax = weft_syntax_of(entry->name);
	u32 value;

	if (!syntax ||
	    (syntax->roce_only && strcmp(section_type(section), ROCE_TYPE)))
		return ENOENT;
	if (!weft_syntax_parse(syntax, entry->value, &value) ||
	    (syntax->kind == WEFT_SYNTAX_ALGORITHM && !tcp_has(entry->value)))
		return EINVAL;
	return 0;
}

void config_check_settings(struct config *config)
{
	for (size_t i = 0; i < config->section_count; i++) {
		const struct section *section = &config->sections[i];

		for (size_t j = 0; section->link && j < section->setting_count;
		     j++)
			config_blame_setting(config, &section->settings[j],
					     check_setting(section,
							   &section->settings
								    [j]));
	}
}
