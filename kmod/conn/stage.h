/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The pages in which frames are built, and which TCP then sends from. */
#ifndef WEFT_CONN_STAGE_H
#define WEFT_CONN_STAGE_H

#include "conn/conn.h"

struct weft_stage;

struct weft_stage *weft_stage_enter(u8 **buffer, u32 *size);
void weft_stage_leave(struct weft_stage *stage, u32 used,
		      struct weft_batch *batch);
void weft_stages_exit(void);

#endif
