/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Thousands of connections, which cannot each have files of their own. */
#ifndef SELFTESTS_CM_CROWD_H
#define SELFTESTS_CM_CROWD_H

#include "lib/verbs.h"

/* A small one, on @first's event channels, PDs and CQs. */
struct pair add_connection(const struct pair *first);

#endif /* SELFTESTS_CM_CROWD_H */
