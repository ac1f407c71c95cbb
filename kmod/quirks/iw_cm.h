/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Work-arounds for iw_cm and its kernel consumers, for verbs/cm.c. */
#ifndef WEFT_QUIRKS_IW_CM_H
#define WEFT_QUIRKS_IW_CM_H

#include <rdma/iw_cm.h>

struct weft_accept_wait {
	iw_cm_handler handler;
	struct completion established;
};

void weft_accept_wait_begin(struct iw_cm_id *id, struct weft_accept_wait *wait);
void weft_accept_wait_end(struct iw_cm_id *id, struct weft_accept_wait *wait,
			  bool accepted);
int weft_accept_lapsed(struct iw_cm_id *id, struct ib_qp *qp,
		       void (*fail_qp)(struct ib_qp *qp));
void weft_keep_request_family(struct iw_cm_id *listener);

#endif
