/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A table of bad input. Each row is one case, which commits its offence in both
 * roles beside another connection on the same link. That one must carry on.
 */
#ifndef SELFTESTS_PEER_OFFENCE_H
#define SELFTESTS_PEER_OFFENCE_H

#include "rig.h"

#define RDMAP(type, code) CAUSE(LAYER_RDMAP, type, code)
#define DDP(type, code) CAUSE(LAYER_DDP, type, code)
#define MPA(code) CAUSE(LAYER_MPA, 0, code)

struct offence {
	const char *name;
	void (*commit)(enum role role, const struct offence *offence);
	int how;
	uint16_t cause; /* of the Terminate, if one is due */
};

int offences_main(const struct offence *offences, size_t count, int argc,
		  char **argv);

/* That Terminate and a FIN. The peer closes too, and weft's consumer is told. */
void expect_refusal(struct rig *rig, const struct offence *offence);

#endif /* SELFTESTS_PEER_OFFENCE_H */
