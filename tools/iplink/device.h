/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef DEVICE_H
#define DEVICE_H

#include <infiniband/verbs.h>

#include "iplink.h"

/* What all connections share. */
struct device {
	struct ibv_context *verbs;
	struct ibv_pd *pd;
	struct ibv_srq *srq;
};

/*
 * Every wr_id points to one of these, since a failed completion has no opcode
 * to tell by. @done runs in a forwarding thread, whose queue is @tun.
 */
struct work {
	void (*done)(struct work *work, const struct ibv_wc *wc, int tun);
};

extern struct device device;

void device_open(struct ibv_context *verbs);
struct ibv_mr *device_allocate(size_t bytes, unsigned int access);

#endif /* DEVICE_H */
