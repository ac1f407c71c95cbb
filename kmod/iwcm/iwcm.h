/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Connections that rdma_cm makes, through the iw_cm core. verbs/cm.c passes
 * iw_cm's calls on to this folder.
 */
#ifndef WEFT_IWCM_H
#define WEFT_IWCM_H

#include "conn/conn.h"
#include "quirks/rdma_core.h"

/* A listening iw_cm id, as its connections see it. */
struct weft_iwcm_acceptor {
	struct iw_cm_id *id;
	struct weft_half_open half_open;
};

/* connect.c */
struct weft_conn *weft_iwcm_create_conn(struct weft_link *link,
					struct net *net);
int weft_iwcm_connect(struct weft_qp *qp, struct iw_cm_id *id,
		      const struct iw_cm_conn_param *param);
int weft_iwcm_accept(struct weft_conn *conn, struct weft_qp *qp,
		     struct iw_cm_id *id, const struct iw_cm_conn_param *param);
struct weft_conn *weft_iwcm_get_conn_req(struct weft_link *link,
					 unsigned long cookie);
void weft_iwcm_abort_conn_reqs(struct weft_link *link);

/* listen.c */
int weft_iwcm_listen(struct weft_link *link, struct iw_cm_id *id);
void weft_iwcm_unlisten(struct iw_cm_id *id);

#endif
