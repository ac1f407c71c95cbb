// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* weftctl: what weft needs beyond the rdma tool. */
#include <ctype.h>
#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ctl.h"

static const char usage[] =
	"Usage: weftctl [-j] [COMMAND]\n"
	"\n"
	"  show [LINK]                      links and their settings (the default)\n"
	"  get LINK SETTING                 one setting\n"
	"  set LINK SETTING VALUE...        change settings, all or none\n"
	"  apply [file FILE] [dev NETDEV] [dry-run]\n"
	"                                   add the links in /etc/weft.conf\n"
	"  top [interval SECONDS] [count N] live rates\n"
	"  doctor [port PORT]...            look for the usual traps\n"
	"  probe HOST PORT [timeout SECONDS]\n"
	"                                   say what MPA a listener speaks\n"
	"  version, --version               the versions of weft's parts\n"
	"\n"
	"  -j, -json                        print JSON\n";

static const struct {
	const char *name;
	int (*run)(char **args);
} commands[] = {
	{ "show", cmd_show },	      { "get", cmd_get },
	{ "set", cmd_set },	      { "apply", cmd_apply },
	{ "top", cmd_top },	      { "doctor", cmd_doctor },
	{ "probe", cmd_probe },	      { "version", cmd_version },
	{ "--version", cmd_version },
};

void misuse(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vwarnx(format, args);
	va_end(args);
	fputs("Try \"weftctl help\".\n", stderr);
	exit(EXIT_USAGE);
}

const char *take_word(char ***args, const char *what)
{
	if (!**args)
		misuse("%s is missing", what);
	return *(*args)++;
}

unsigned int take_number(char ***args, const char *what, unsigned int most)
{
	const char *text = take_word(args, what);
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || !number || number > most)
		misuse("%s must be from 1 to %u, not '%s'", what, most, text);
	return number;
}

bool take_keyword(char ***args, const char *keyword)
{
	const char *word = **args;

	if (!word || !*word || strncmp(word, keyword, strlen(word)))
		return false;
	++*args;
	return true;
}

void take_nothing(char **args)
{
	if (*args)
		misuse("did not expect '%s'", *args);
}

/* Adds a zeroed element to an array of @count. */
void *grow(void *array, size_t count, size_t size)
{
	char *grown = reallocarray(array, count + 1, size);

	if (!grown)
		err(EXIT_FAILURE, NULL);
	memset(grown + count * size, 0, size);
	return grown;
}

static int run(char **args)
{
	if (!*args)
		return cmd_show(args);
	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++)
		if (take_keyword(&args, commands[i].name))
			return commands[i].run(args);
	if (!take_keyword(&args, "help") && !take_keyword(&args, "-help") &&
	    !take_keyword(&args, "--help"))
		misuse("unknown command '%s'", *args);
	fputs(usage, stdout);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	char **args = argv + (argc > 0);
	int status;

	json = take_keyword(&args, "-json") || take_keyword(&args, "--json");
	status = run(args);
	if (fflush(stdout) || ferror(stdout))
		err(EXIT_FAILURE, "cannot write");
	return status;
}
