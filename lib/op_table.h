/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef WEFT_OP_TABLE_H
#define WEFT_OP_TABLE_H

#include "rdma_core.h"

/*
 * Whether the library takes each of weft's verbs from the slot that @layout
 * gives it. Overwrites the ops of @context, which has to be a scratch one.
 */
bool weft_op_table_fits(struct ibv_context *context, enum weft_layout layout);
void weft_op_table_fill(struct weft_op_table *table, enum weft_layout layout);

#endif /* WEFT_OP_TABLE_H */
