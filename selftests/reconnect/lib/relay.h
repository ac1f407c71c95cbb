/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A middlebox that resets connections at chosen bytes. The two links get different
 * rendezvous ports, so each one's dials reach the relay, which passes them on.
 */
#ifndef SELFTESTS_RELAY_H
#define SELFTESTS_RELAY_H

#include <stddef.h>

/*
 * Until the case ends, each connection is reset after @lifetime() bytes in both
 * directions together. One in eight resets reaches one end late. Calls of
 * @lifetime come one at a time. This has to precede any QP's move to RTR.
 */
void relay_start(size_t (*lifetime)(void));
long relay_resets(void);

#endif /* SELFTESTS_RELAY_H */
