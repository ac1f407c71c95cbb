/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* UD QPs, their addresses and their messages. */
#ifndef SELFTESTS_UD_H
#define SELFTESTS_UD_H

#include "rendezvous.h"
#include "requests.h"

#define GRH 40
#define QKEY 0x11223344
#define MULTICAST_QP 0xffffff

/* Where a datagram is sent. */
struct target {
	struct ibv_ah *ah;
	uint32_t qp_num;
	uint32_t qkey;
};

/* A new UD QP in RTS, with QKEY. @options may be NULL. */
struct end *ud_open(enum host host, const struct end_options *options);
/* Takes it from RESET to RTS. */
void ud_start(struct end *end);
/* Waits until the end's link has @gid, and returns its index. */
int await_gid(const struct end *end, union ibv_gid gid);
struct target target_at(struct end *from, union ibv_gid sgid,
			union ibv_gid dgid, uint32_t qp_num);
struct target target_of(struct end *from, const struct end *to, int family);
/* A signalled Send. */
struct ibv_send_wr make_datagram(struct buffer *from, struct target to);
/* Sends @size bytes of a pattern, and takes the completion. */
void ud_send(struct end *end, struct target to, size_t size, uint64_t seed);
/* Posts a receive with room for a GRH and @size bytes. */
struct buffer *ud_receive(struct end *end, size_t size);

#define expect_datagram(end, buffer, size, seed) \
	check_datagram(HERE, end, buffer, size, seed)
/* Waits until the link's counter is @value. */
#define expect_counter(host, name, value) check_counter(HERE, host, name, value)

struct ibv_wc check_datagram(const char *where, struct end *end,
			     const struct buffer *buffer, size_t size,
			     uint64_t seed);
void check_counter(const char *where, enum host host, const char *name,
		   long value);

#endif /* SELFTESTS_UD_H */
