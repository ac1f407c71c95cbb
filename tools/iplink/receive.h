/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RECEIVE_H
#define RECEIVE_H

void receives_init(void);
unsigned int receives_total(void);

#endif /* RECEIVE_H */
