/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The version of the module, the provider and the tools. */
#ifndef WEFT_VERSION_H
#define WEFT_VERSION_H

/* The packages' changelog begins with the same, which "make lint" checks. */
#define WEFT_VERSION "0.2.0"

#endif
