/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the kernel says of its own memory and time. */
#ifndef SELFTESTS_KERNEL_H
#define SELFTESTS_KERNEL_H

/* The number after @key in a file of "key value" lines, such as /proc/meminfo. */
long kernel_figure(const char *path, const char *key);
/* The number in a file that holds nothing else. */
long kernel_number(const char *path);
/* In KiB, counting the pages that each CPU keeps at hand. */
long kernel_free_memory(void);
/* In KiB, less a constant: what is not free, and belongs to no file or process. */
long kernel_used_memory(void);
void pin_to_cpu(int cpu);

#endif /* SELFTESTS_KERNEL_H */
