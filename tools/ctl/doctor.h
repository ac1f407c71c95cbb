/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Shared by doctor's checks. */
#ifndef WEFTCTL_DOCTOR_H
#define WEFTCTL_DOCTOR_H

#include <unistd.h>

#include "ctl.h"

static inline bool exists(const char *path)
{
	return !access(path, F_OK);
}

/* A newline in the text parts the problem from its fix. */
__printf(2, 3) void find(const char *check, const char *format, ...);

/* doctor_links.c */
bool check_links(void);

#endif
