/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BENCH_H
#define BENCH_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util.h"

struct conn;
struct fabric;

/* What the client asks for. The server is sent a copy. */
struct plan {
	uint64_t test; /* index into tests[] */
	uint64_t size;
	uint64_t count;
	uint64_t warm_up;
	uint64_t depth;
	uint64_t connections;
	uint64_t busy_poll;
};

/* How the client measures. The server is not told. */
struct method {
	unsigned int timeout;
	const char *clock; /* a file to read in the clock's place, or NULL */
	bool percentile;
};

enum side {
	CLIENT,
	SERVER
};

enum traffic {
	TO_SERVER = 1 << 0,
	TO_CLIENT = 1 << 1,
	/* Writes land on each other unseen; see slot_shift(). */
	SHIFTED = 1 << 2,
	/* The receiver needs room beyond the depth while credit travels. */
	CREDITED = 1 << 3,
};

/* Message n of a connection uses slot n % @per_connection, at both ends. */
struct slots {
	uint8_t *base;
	size_t bytes;
	size_t stride;
	uint32_t per_connection;
	bool shifted;
};

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* One end's view of a run, which has two phases: the warm-up and the timed. */
struct run {
	struct plan plan;
	const struct test *test;
	enum side side;
	int control;
	union address server; /* where the measured connections go */
	const char *device;
	struct slots source, sink;
	uint64_t phase;
	uint64_t count; /* messages per connection in this phase */
	struct method method;
	uint64_t *arrivals; /* when each message came, if that is wanted */
	void *state; /* the transport's own */
};

/*
 * A server's @prepare or @open has done all that the client relies on before
 * the client's @drive starts. That returns only when every message is known to
 * have arrived. Only @open and @drive are required.
 */
struct transport {
	void (*open)(struct run *run);
	void (*prepare)(struct run *run);
	void (*drive)(struct run *run);
	void (*close)(struct run *run);
	/* For queues_drive(), by side. */
	void (*roles[2])(struct fabric *fabric, struct conn *conn);
};

struct test {
	const char *name;
	const char *summary;
	const struct transport *transport;
	unsigned int traffic;
	uint64_t default_size;
};

/* plan.c */
extern const struct test tests[];
extern const size_t test_count;
void plan_check(const struct plan *plan);

/* session.c */
void run_client(const struct plan *plan, const char *host, uint16_t port,
		const struct method *method);
int run_server(const char *host, uint16_t port, bool once);

/* roles.c, churn.c and tcp.c */
extern const struct transport rdma_writes, rdma_reads, rdma_sends;
extern const struct transport rdma_round_trips, rdma_connects;
extern const struct transport tcp_streams, tcp_splices, tcp_round_trips;

/* clock.c */
uint64_t clock_read(const struct method *method);
uint64_t clock_percentile(uint64_t *arrivals, uint64_t count);

/* message.c */
void slots_create(struct run *run);
void slots_reset(struct run *run);
void slots_verify(const struct run *run);
size_t slot_offset(const struct slots *slots, uint32_t conn, uint64_t n);
size_t slot_shift(const struct slots *slots, uint64_t n);
uint8_t *message_to_send(const struct run *run, uint32_t conn, uint64_t n);
uint8_t *message_to_receive(const struct run *run, uint32_t conn, uint64_t n);
void message_check(const struct run *run, uint32_t conn, uint64_t n);

/* net.c */
int net_listen(const union address *address);
int net_connect(const union address *address);
int net_accept(int listener);
int net_open(const char *host, uint16_t port, enum side side);
union address net_server_address(int fd, enum side side);
void net_send(int fd, const void *data, size_t size, bool busy_poll);
void net_receive(int fd, void *data, size_t size, bool busy_poll);

/* control.c */
void control_put(struct run *run, uint64_t word);
uint64_t control_get(struct run *run);
void control_put_plan(struct run *run);
void control_get_plan(struct run *run);
void control_server_ready(struct run *run);
void control_barrier(struct run *run);

/* watchdog.c */
void watchdog_start(int control, unsigned int timeout);
void watchdog_feed(void);
void watchdog_stop(void);

#endif /* BENCH_H */
