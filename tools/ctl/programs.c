// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs other programs, with no shell between. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl.h"

static char *read_all(int fd)
{
	FILE *stream = fdopen(fd, "r");
	char *text = NULL;
	size_t size = 0;

	if (!stream)
		err(EXIT_FAILURE, NULL);
	if (getdelim(&text, &size, '\0', stream) < 0) {
		free(text);
		text = grow(NULL, 0, 1);
	}
	fclose(stream);
	return text;
}

/* A user's PATH may lack the folder of administrators' tools. */
static int spawn(pid_t *child, char *const *argv,
		 const posix_spawn_file_actions_t *actions)
{
	int error = posix_spawnp(child, *argv, actions, NULL, argv, environ);
	char path[PATH_MAX];

	if (error != ENOENT)
		return error;
	snprintf(path, sizeof(path), "/usr/sbin/%s", *argv);
	return posix_spawn(child, path, actions, NULL, argv, environ);
}

/* Returns zero if it succeeds. The caller frees @output, which has its errors too. */
int run_program(const char *const *argv, char **output)
{
	posix_spawn_file_actions_t actions;
	int ends[2], status = -1, error;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC))
		err(EXIT_FAILURE, "cannot make a pipe");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
	error = spawn(&child, (char *const *)argv, &actions);
	if (error)
		dprintf(ends[1], "cannot run %s: %s", *argv, strerror(error));
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	*output = read_all(ends[0]);
	if (!error)
		waitpid(child, &status, 0);
	return status;
}

/* The field's first word. Returns false if this kernel has no such module. */
bool module_field(const char *module, const char *field, char value[MAX_VALUE])
{
	const char *const argv[] = { "modinfo", "-F", field, module, NULL };
	char *output;
	bool found = !run_program(argv, &output);

	snprintf(value, MAX_VALUE, "%.*s", (int)strcspn(output, "\n "), output);
	free(output);
	return found;
}
