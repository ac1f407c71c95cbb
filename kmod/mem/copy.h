/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The copy that access.c uses for payload. It costs what plain TCP's copy to
 * user space does.
 */
#ifndef WEFT_MEM_COPY_H
#define WEFT_MEM_COPY_H

#include <linux/string.h>

#ifdef CONFIG_HIGHMEM
#error "weft needs every page in the kernel's linear map: use a 64-bit kernel"
#endif

#define WEFT_LONG_COPY 256

/*
 * Unless an x86 CPU is fast at short strings, memcpy() is a loop of word moves
 * however long the copy, where copy_to_user() would use a string instruction.
 * The sanitizers see only memcpy().
 */
static inline void weft_copy(void *to, const void *from, size_t length)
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

#endif
