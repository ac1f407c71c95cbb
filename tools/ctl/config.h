/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The configuration file: see docs/weftctl.md. */
#ifndef WEFTCTL_CONFIG_H
#define WEFTCTL_CONFIG_H

#include "ctl.h"

#define CONFIG_FILE "/etc/weft.conf"

/* Names and values are in lower case, but for a netdev's. */
struct entry {
	unsigned int line;
	const char *name;
	const char *value;
};

struct section {
	unsigned int line;
	const char *link; /* NULL if it is not to be used */
	struct entry netdev;
	struct entry type; /* all zero if it is not given */
	struct entry *settings;
	size_t setting_count;
};

struct config {
	const char *path;
	char *text; /* which the strings point into */
	struct section *sections;
	size_t section_count;
	bool quiet; /* mistakes are not printed */
	unsigned int mistaken; /* the earliest line with a mistake, or zero */
};

static inline const char *section_type(const struct section *section)
{
	return section->type.value ?: IWARP_TYPE;
}

/* Returns an error number only if the file cannot be read at all. */
int config_read(struct config *config);
const char *config_read_error(int error);
void config_free(struct config *config);
__printf(3, 4) void config_blame(struct config *config, unsigned int line,
				 const char *format, ...);

/* check.c */
void config_blame_setting(struct config *config, const struct entry *entry,
			  int error);
void config_check_settings(struct config *config);

#endif
