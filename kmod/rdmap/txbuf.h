/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The pages in which frames are built, and which TCP then sends from. */
#ifndef WEFT_RDMAP_TXBUF_H
#define WEFT_RDMAP_TXBUF_H

#include <linux/types.h>

struct page;
struct weft_txbuf;

/* Frames that are ready to send. If there are any, it holds @page. */
struct weft_batch {
	struct page *page;
	u32 offset;
	u32 length;
};

struct weft_txbuf *weft_txbuf_begin(u8 **buffer, u32 *size);
void weft_txbuf_end(struct weft_txbuf *txbuf, u32 used,
		    struct weft_batch *batch);
void weft_txbufs_exit(void);

#endif
