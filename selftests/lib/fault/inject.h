/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The debug kernel's fault injection, for allocations made on weft's behalf. */
#ifndef SELFTESTS_FAULT_INJECT_H
#define SELFTESTS_FAULT_INJECT_H

#include <stdbool.h>

/* @allocator is "failslab" or "fail_page_alloc". */
bool inject_possible(const char *allocator);
/* Call again whenever the module has been loaded. Injects nothing yet. */
void inject_aim(const char *allocator);
void inject_set(const char *allocator, const char *knob, long value);
long inject_get(const char *allocator, const char *knob);

#endif /* SELFTESTS_FAULT_INJECT_H */
