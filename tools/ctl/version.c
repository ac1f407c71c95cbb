// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The versions of the parts, which an upgrade changes at different times. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl.h"
#include "weft-version.h"

/* The one version whose parts do not tell theirs. */
#define FIRST_VERSION "0.1.0"
#define ABSENT "none"

/* The provider lies in a folder beside libibverbs. */
static const char *provider_version(void)
{
	void *library = dlopen("libibverbs.so.1", RTLD_LAZY), *provider;
	char path[PATH_MAX];
	Dl_info verbs;

	if (!library || !dladdr(dlsym(library, "ibv_open_device"), &verbs))
		return ABSENT;
	snprintf(path, sizeof(path), "%.*slibibverbs/libweft-rdmav34.so",
		 (int)(basename(verbs.dli_fname) - verbs.dli_fname),
		 verbs.dli_fname);
	provider = dlopen(path, RTLD_LAZY);
	if (!provider)
		return ABSENT;
	return dlsym(provider, "weft_provider_version") ?: FIRST_VERSION;
}

int cmd_version(char **args)
{
	char loaded[MAX_VALUE], installed[MAX_VALUE];

	take_nothing(args);
	read_line(loaded, "/sys/module/weft/version");
	list_begin();
	record_begin();
	put_text("weftctl", WEFT_VERSION);
	put_text("provider", provider_version());
	if (access("/sys/module/weft", F_OK))
		put_text("loaded_module", ABSENT);
	else
		put_text("loaded_module", *loaded ? loaded : FIRST_VERSION);
	if (!module_field("weft", "version", installed))
		put_text("installed_module", ABSENT);
	else
		put_text("installed_module",
			 *installed ? installed : FIRST_VERSION);
	record_end();
	list_end();
	return EXIT_SUCCESS;
}
