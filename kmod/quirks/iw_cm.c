// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Work-arounds for faults in iw_cm and its kernel consumers, on every supported
 * kernel. verbs/cm.c calls them around an accept and a listen.
 */
#include "quirks/iw_cm.h"

static int on_established(struct iw_cm_id *id, struct iw_cm_event *event)
{
	struct weft_accept_wait *wait = id->provider_data;

	id->cm_handler = wait->handler;
	id->provider_data = NULL;
	complete(&wait->established);
	return id->cm_handler(id, event);
}

/*
 * iw_cm hits a BUG() if an id is rejected, or accepted again, between an accept
 * and its own handling of ESTABLISHED. Any process could do that. So a process's
 * accept does not return until then, which this borrows the id's handler to see.
 * Kernel consumers accept from inside iw_cm's workqueue, and must not wait.
 */
void weft_accept_wait_begin(struct iw_cm_id *id, struct weft_accept_wait *wait)
{
	wait->handler = id->cm_handler;
	init_completion(&wait->established);
	id->provider_data = wait;
	id->cm_handler = on_established;
}

void weft_accept_wait_end(struct iw_cm_id *id, struct weft_accept_wait *wait,
			  bool accepted)
{
	if (accepted) {
		wait_for_completion(&wait->established);
		return;
	}
	id->cm_handler = wait->handler;
	id->provider_data = NULL;
}

/*
 * Answers a kernel consumer's accept of a request whose client has gone. When an
 * accept fails, ksmbd deadlocks iw_cm's workqueue, and any peer could cause that.
 * So, as on InfiniBand, the accept succeeds, and the connection closes at once.
 */
int weft_accept_lapsed(struct iw_cm_id *id, struct ib_qp *qp,
		       void (*fail_qp)(struct ib_qp *qp))
{
	struct iw_cm_event event = { .event = IW_CM_EVENT_ESTABLISHED };
	int err = id->event_handler(id, &event);

	if (err)
		return err;
	fail_qp(qp);
	event.event = IW_CM_EVENT_CLOSE;
	id->event_handler(id, &event);
	return 0;
}

/* This is rdma_cm's handler, which is the same for every listener. */
static iw_cm_handler request_handler;

static int on_dual_stack_request(struct iw_cm_id *id, struct iw_cm_event *event)
{
	if (event->local_addr.ss_family != id->m_local_addr.ss_family) {
		id->local_addr = id->m_local_addr;
		event->local_addr = id->m_local_addr;
	}
	id->cm_handler = READ_ONCE(request_handler);
	return id->cm_handler(id, event);
}

/*
 * While iwpmd runs, iw_cm gives a request the address family of its listener. For
 * a dual-stack listener that turns an IPv4 client's destination into [::]. The new
 * id's m_local_addr still has the address that we reported, so put that back.
 */
void weft_keep_request_family(struct iw_cm_id *listener)
{
	if (listener->mapped && listener->local_addr.ss_family == AF_INET6 &&
	    !listener->afonly) {
		WRITE_ONCE(request_handler, listener->cm_handler);
		listener->cm_handler = on_dual_stack_request;
	}
}
