// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* show, get and set. */
#include <dirent.h>
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ctl.h"

static void show_link(const struct device *link)
{
	char path[PATH_MAX], value[MAX_VALUE];
	struct dirent **files = NULL;
	int count;

	record_begin();
	put_text("link", link->name);
	if (link->roce)
		put_text("type", ROCE_TYPE);
	if (*link->netdev)
		put_text("netdev", link->netdev);
	snprintf(path, sizeof(path), DEVICES "/%s/weft", link->name);
	count = scandir(path, &files, NULL, alphasort);
	for (int i = 0; i < count; i++) {
		if (!get_setting(link->name, files[i]->d_name, value))
			put_value(files[i]->d_name, value);
		free(files[i]);
	}
	free((void *)files);
	record_end();
}

int cmd_show(char **args)
{
	const char *only = *args ? take_word(&args, "LINK") : NULL;
	struct device *devices;
	size_t count;

	take_nothing(args);
	if (only)
		require_weft_link(only);
	devices = list_devices(&count);
	list_begin();
	for (size_t i = 0; i < count; i++)
		if (devices[i].weft &&
		    (!only || !strcmp(only, devices[i].name)))
			show_link(&devices[i]);
	list_end();
	free(devices);
	return EXIT_SUCCESS;
}

int cmd_get(char **args)
{
	const char *link = take_word(&args, "LINK");
	const char *name = take_word(&args, "SETTING");
	char value[MAX_VALUE];
	int error;

	take_nothing(args);
	require_weft_link(link);
	error = get_setting(link, name, value);
	if (error)
		errx(EXIT_FAILURE, "%s: %s: %s", link, name,
		     setting_error(name, error));
	if (!json) {
		puts(value);
		return EXIT_SUCCESS;
	}
	list_begin();
	record_begin();
	put_text("link", link);
	put_value(name, value);
	record_end();
	list_end();
	return EXIT_SUCCESS;
}

/* Each takes its old value back if a later one is refused. */
static bool set_all(const char *link, char **args)
{
	char old[MAX_VALUE];
	int error;

	if (!*args)
		return true;
	error = get_setting(link, args[0], old) ?:
			set_setting(link, args[0], args[1]);
	if (error) {
		warnx("%s: cannot set %s to '%s': %s", link, args[0], args[1],
		      setting_error(args[0], error));
		return false;
	}
	if (set_all(link, args + 2))
		return true;
	set_setting(link, args[0], old);
	return false;
}

int cmd_set(char **args)
{
	const char *link = take_word(&args, "LINK");
	char **rest = args;

	do {
		take_word(&rest, "SETTING");
		take_word(&rest, "VALUE");
	} while (*rest);
	require_weft_link(link);
	return set_all(link, args) ? EXIT_SUCCESS : EXIT_FAILURE;
}
