// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <unistd.h>

#include "offence.h"

static const struct offence *table;

static void commit_in_both_roles(void)
{
	const struct offence *offence = &table[test_arg()];
	struct pair bystander = pair_connect(NULL);

	for (enum role role = PEER_RESPONDS; role <= PEER_INITIATES; role++) {
		doing("weft %s",
		      role == PEER_RESPONDS ? "initiates" : "responds");
		offence->commit(role, offence);
	}
	doing("using the bystander");
	end_greet(bystander.server, bystander.client);
	end_greet(bystander.client, bystander.server);
}

int offences_main(const struct offence *offences, size_t count, int argc,
		  char **argv)
{
	struct test_case cases[count];

	table = offences;
	for (size_t i = 0; i < count; i++)
		cases[i] = (struct test_case){ offences[i].name,
					       commit_in_both_roles, i };
	return verbs_main(cases, count, argc, argv);
}

void expect_refusal(struct rig *rig, const struct offence *offence)
{
	expect_terminate(rig->peer, offence->cause);
	close(rig->peer->fd);
	expect_cm_event(rig->weft, RDMA_CM_EVENT_DISCONNECTED);
	expect_eq(end_state(rig->weft), IBV_QPS_ERR);
}
