/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef PACKET_H
#define PACKET_H

#include "device.h"

/* A packet on its way out. */
struct packet {
	struct work work;
	struct ibv_sge sge;
	struct conn *conn; /* while it is posted */
	struct packet *next; /* while it is free */
};

void packets_init(void);
unsigned int packets_total(void);
bool packets_are_scarce(void);
struct packet *packet_get(void);
void packet_put(struct packet *packet);

#endif /* PACKET_H */
