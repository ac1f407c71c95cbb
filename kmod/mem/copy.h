/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The copies that access.c uses for payload: one that costs what plain TCP's copy
 * to user space does, and one that also computes the frame's CRC.
 */
#ifndef WEFT_MEM_COPY_H
#define WEFT_MEM_COPY_H

#include <linux/instrumented.h>
#include <linux/string.h>
#ifdef CONFIG_X86_64
#include <asm/cpufeature.h>
#include <asm/fpu/api.h>
#endif

#include "proto/crc.h"

#ifdef CONFIG_HIGHMEM
#error "weft needs every page in the kernel's linear map: use a 64-bit kernel"
#endif

#define WEFT_LONG_COPY 256

/*
 * Unless an x86 CPU is fast at short strings, memcpy() is a loop of word moves
 * however long the copy, where copy_to_user() would use a string instruction.
 * The sanitizers see only memcpy().
 */
static __always_inline void weft_copy(void *to, const void *from, size_t length)
{
#if defined(CONFIG_X86_64) && !defined(CONFIG_KASAN) && !defined(CONFIG_KMSAN)
	if (length >= WEFT_LONG_COPY) {
		size_t words = length / sizeof(u64);

		asm volatile("rep movsq"
			     : "+D"(to), "+S"(from), "+c"(words)
			     :
			     : "memory");
		length %= sizeof(u64);
		if (!length)
			return;
	}
#endif
	memcpy(to, from, length);
}

static inline bool weft_can_copy_crc(void)
{
#if defined(CONFIG_X86_64) && !defined(CONFIG_KMSAN)
	return boot_cpu_has(X86_FEATURE_AVX2) &&
	       boot_cpu_has(X86_FEATURE_VPCLMULQDQ) &&
	       boot_cpu_has(X86_FEATURE_XMM4_2);
#else
	return false;
#endif
}

/* Takes the vector registers for weft_copy_crc(). Returns false if they are in use. */
static inline bool weft_copy_crc_begin(void)
{
#ifdef CONFIG_X86_64
	if (likely(irq_fpu_usable())) {
		kernel_fpu_begin();
		return true;
	}
#endif
	return false;
}

static inline void weft_copy_crc_end(void)
{
#ifdef CONFIG_X86_64
	kernel_fpu_end();
#endif
}

/* Copies to or from @frame, and advances @crc to the end of those bytes. */
static inline void weft_copy_crc(struct weft_crc *crc, void *memory, u8 *frame,
				 size_t length, bool to_memory)
{
#ifdef CONFIG_X86_64
	void *to = to_memory ? memory : frame,
	     *from = to_memory ? frame : memory;

	/* The sanitizers cannot see into assembly. */
	instrument_read(from, length);
	instrument_write(to, length);
	weft_crc_advance(crc, frame);
	crc->value = weft_copy_crc_avx2(crc->value, to, from, length, frame);
	crc->next = frame + length;
#endif
}

#endif
