/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The pinned pages of a process's ring. */
#ifndef WEFT_QUEUE_PIN_H
#define WEFT_QUEUE_PIN_H

#include <linux/mm_types.h>
#include <linux/uidgid.h>

struct weft_pin {
	struct mm_struct *mm;
	/* Whose allowance has paid. It is invalid if @mm has been charged. */
	kuid_t payer;
	u32 count;
	struct page *pages[];
};

struct weft_pin *weft_pin(u64 address, size_t size);
void weft_unpin(struct weft_pin *pin);

#endif
