// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One end of a session without rdma_cm: names its peer, exchanges, and stops. */
#include <unistd.h>

#include "ledger.h"
#include "lib/rendezvous.h"

/* A link that has only just been added may lack the address's GID. */
static int source_gid(struct ibv_context *verbs, enum host host)
{
	int index = gid_index(verbs, host_gid(host, AF_INET));

	return index < 0 ? 0 : index;
}

static bool connect_qp(struct ledger *ledger, struct ibv_context *verbs)
{
	struct session *session = ledger->session;
	enum host host = ledger->host;
	struct end end = { .qp = ledger->qp };
	struct ibv_qp_attr path = usual_path();

	session->mailboxes[host] = ledger->ours;
	__atomic_store_n(&session->qp_numbers[host], ledger->qp->qp_num,
			 __ATOMIC_RELEASE);
	ledger_pass(ledger, ADDRESSED);
	while (!__atomic_load_n(&session->qp_numbers[!host],
				__ATOMIC_ACQUIRE)) {
		if (session->gone[!host])
			return false;
		usleep(5000);
	}
	ledger->theirs = session->mailboxes[!host];
	path.ah_attr.grh.sgid_index = source_gid(verbs, host);
	path.ah_attr.grh.dgid = host_gid(!host, AF_INET);
	path.dest_qp_num = session->qp_numbers[!host];
	path.max_rd_atomic = READ_DEPTH;
	path.max_dest_rd_atomic = READ_DEPTH;
	path.timeout = ledger_timeout(ledger);
	path.retry_cnt = ledger_retries(ledger);
	if (try_move(&end, path, IBV_QPS_RTR))
		return false;
	ledger_pass(ledger, ASKED);
	if (try_move(&end, path, IBV_QPS_RTS))
		return false;
	ledger_pass(ledger, ANSWERED);
	return true;
}

void act_with_modify_qp(struct ledger *ledger)
{
	struct ibv_context *verbs = open_link(ledger->host);

	if (verbs && ledger_open(ledger, verbs, NULL) &&
	    connect_qp(ledger, verbs)) {
		ledger_exchange(ledger);
		ledger_pass(ledger, LEAVING);
	}
	ledger_fail_qp(ledger);
}
