// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The shared receive queue, and the way from there to the netdev. Each receive is
 * 16 separate pages, which go to the netdev in one writev().
 */
#include <errno.h>
#include <netinet/ip.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "peer.h"
#include "receive.h"

#define PAGE_BYTES 4096
#define PAGES howmany(LINK_MTU, PAGE_BYTES)
#define SPARE_RECEIVES 64

struct receive {
	struct work work;
	struct ibv_sge pages[PAGES];
};

static struct receive *receives;

/* Each peer can tie up one, by starting a message and never ending it. */
unsigned int receives_total(void)
{
	return config.connections + SPARE_RECEIVES;
}

static void replenish(struct receive *receive)
{
	struct ibv_recv_wr *bad, wr = {
		.wr_id = (uintptr_t)&receive->work,
		.sg_list = receive->pages,
		.num_sge = PAGES,
	};

	errno = ibv_post_srq_recv(device.srq, &wr, &bad);
	if (errno)
		err(EXIT_FAILURE, "cannot post a receive");
}

/* A peer may speak only for itself, and only to us. IP checks the rest. */
static bool admit(const struct receive *receive, const struct ibv_wc *wc)
{
	const struct iphdr *header = (void *)(uintptr_t)receive->pages[0].addr;

	return wc->opcode == IBV_WC_RECV && wc->byte_len >= sizeof(*header) &&
	       header->version == IPVERSION &&
	       ntohl(header->daddr) == config.inner &&
	       peer_heard(ntohl(header->saddr), wc->qp_num);
}

static void deliver(const struct receive *receive, uint32_t bytes, int tun)
{
	struct iovec pieces[PAGES];
	int count;

	for (count = 0; bytes && count < PAGES; count++) {
		const struct ibv_sge *page = &receive->pages[count];

		pieces[count].iov_base = (void *)(uintptr_t)page->addr;
		pieces[count].iov_len = MIN(bytes, page->length);
		bytes -= pieces[count].iov_len;
	}
	/* Any other error, as when the netdev is down, just loses a packet. */
	if (writev(tun, pieces, count) < 0 && errno == EBADFD)
		errx(EXIT_FAILURE, "%s was deleted", config.netdev);
}

/* A failure concerns one connection, and control hears of it by itself. */
static void received(struct work *work, const struct ibv_wc *wc, int tun)
{
	struct receive *receive = caa_container_of(work, struct receive, work);

	if (wc->status == IBV_WC_SUCCESS && admit(receive, wc))
		deliver(receive, wc->byte_len, tun);
	replenish(receive);
}

/* The first pages lie together, since small packets touch no others. */
static void scatter(struct receive *receive, const struct ibv_mr *mr)
{
	size_t index = receive - receives;

	for (size_t i = 0; i < PAGES; i++) {
		size_t page = i * receives_total() + index;

		receive->pages[i] = (struct ibv_sge){
			.addr = (uintptr_t)mr->addr + page * PAGE_BYTES,
			.length = MIN(PAGE_BYTES, LINK_MTU - i * PAGE_BYTES),
			.lkey = mr->lkey,
		};
	}
}

void receives_init(void)
{
	size_t count = receives_total();
	struct ibv_srq_init_attr init = {
		.attr = { .max_wr = count, .max_sge = PAGES },
	};
	struct ibv_mr *mr = device_allocate(count * PAGES * PAGE_BYTES,
					    IBV_ACCESS_LOCAL_WRITE);

	device.srq = need(ibv_create_srq(device.pd, &init),
			  "create an SRQ with 16 SGEs per receive");
	receives = need(calloc(count, sizeof(*receives)), "allocate receives");
	for (size_t i = 0; i < count; i++) {
		receives[i].work.done = received;
		scatter(&receives[i], mr);
		replenish(&receives[i]);
	}
}
