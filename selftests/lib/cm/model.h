/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The model of a T3, which lib/t3.sh has put under the host in $t3_end. */
#ifndef SELFTESTS_CM_MODEL_H
#define SELFTESTS_CM_MODEL_H

#include "steps.h"

enum host t3_host(void);
enum host far_host(void);
struct end *t3_end(const struct pair *pair);
struct end *far_end(const struct pair *pair);

long model_count(const char *name);
/* Waits until it is @wanted. */
void await_count(const char *name, long wanted);
/* The old value returns when the case ends. */
void model_set(const char *name, long value);
/* An adapter that was unplugged is reset when the case ends. */
void model_plug(bool plugged);

/* By what "rdma resource" says of its QP. */
void expect_transport(const struct end *end, const char *name);
/* The pair's traffic is intact, and goes through the model or past it. */
void expect_offloaded(struct pair *pair);
void expect_on_socket(struct pair *pair);
/* As request() and accept_request(). */
struct pair connect_to(struct end *listener);

#endif /* SELFTESTS_CM_MODEL_H */
