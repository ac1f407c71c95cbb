// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The adapter's side of queue set 0: work requests in, and responses out. */
#include "model.h"
#include "sge_defs.h"

struct ring {
	void *base;
	u32 size, index, generation;
	/* Of a free list's buffers. */
	u32 buffer_size;
	/* Descriptors fetched, of which the driver has not been told. */
	u32 credits;
};

struct free_buffer {
	__be32 address_low, generation, generation2, address_high;
};

struct response {
	struct rss_header rss;
	__be32 flags, length;
	u8 message[IMMED_PKT_SIZE - 1];
	u8 generation;
};

static struct sge_qset *const qset = &model_adapter.sge.qs[0];
static struct ring egress[SGE_TXQ_PER_SET], free_lists[SGE_RXQ_PER_SET],
	responses;

static int set_ring(struct ring *ring, u64 base, u32 size, int generation,
		    u32 index)
{
	*ring = (struct ring){
		.base = phys_to_virt(base),
		.size = size,
		.index = index,
		.generation = generation,
	};
	return 0;
}

static struct ring *egress_ring(unsigned int id)
{
	switch (id) {
	case FW_TUNNEL_SGEEC_START:
		return &egress[0];
	case FW_OFLD_SGEEC_START:
		return &egress[MODEL_DATA];
	case FW_CTRL_SGEEC_START:
		return &egress[MODEL_CONTROL];
	}
	model_violation("egress context %u is not modelled", id);
	return NULL;
}

int t3_sge_init_ecntxt(struct adapter *adapter, unsigned int id, int gts_enable,
		       enum sge_context_type type, int respq, u64 base_addr,
		       unsigned int size, unsigned int token, int gen,
		       unsigned int cidx)
{
	struct ring *ring = egress_ring(id);

	return ring ? set_ring(ring, base_addr, size, gen, cidx) : -EINVAL;
}

int t3_sge_enable_ecntxt(struct adapter *adapter, unsigned int id, int enable)
{
	struct ring *ring = egress_ring(id);

	if (ring && !enable)
		ring->base = NULL;
	return ring ? 0 : -EINVAL;
}

int t3_sge_init_flcntxt(struct adapter *adapter, unsigned int id,
			int gts_enable, u64 base_addr, unsigned int size,
			unsigned int esize, unsigned int cong_thres, int gen,
			unsigned int cidx)
{
	set_ring(&free_lists[id], base_addr, size, gen, cidx);
	free_lists[id].buffer_size = esize;
	return 0;
}

int t3_sge_disable_fl(struct adapter *adapter, unsigned int id)
{
	free_lists[id].base = NULL;
	return 0;
}

int t3_sge_init_rspcntxt(struct adapter *adapter, unsigned int id,
			 int irq_vec_idx, u64 base_addr, unsigned int size,
			 unsigned int fl_thres, int gen, unsigned int cidx)
{
	return set_ring(&responses, base_addr, size, gen, cidx);
}

int t3_sge_disable_rspcntxt(struct adapter *adapter, unsigned int id)
{
	responses.base = NULL;
	return 0;
}

static void advance(struct ring *ring)
{
	if (++ring->index < ring->size)
		return;
	ring->index = 0;
	ring->generation ^= 1;
}

static __be64 *next_descriptor(struct ring *ring)
{
	__be64 *flits = (__be64 *)ring->base + ring->index * TX_DESC_FLITS;
	struct work_request_hdr *header = (void *)flits;

	if (ntohl(READ_ONCE(header->wr_lo)) >> S_WR_GEN != ring->generation ||
	    be64_to_cpu(READ_ONCE(flits[TX_DESC_FLITS - 1])) !=
		    ring->generation)
		return NULL;
	/* Pairs with the dma_wmb() before sge.c writes the generation. */
	dma_rmb();
	advance(ring);
	ring->credits++;
	return flits;
}

/* Returns whether the request is complete. A malformed one is left empty. */
static bool append(struct request *request, const __be64 *flits)
{
	const struct work_request_hdr *header = (const void *)flits;
	u32 high = ntohl(header->wr_hi), count = G_WR_LEN(ntohl(header->wr_lo));
	u32 skip = request->descriptors++ ? 1 : 0;
	u32 bytes = (count - skip) * sizeof(*flits);

	if (count < 2 || count > WR_FLITS || !!(high & F_WR_SOP) == skip ||
	    bytes > sizeof(request->flits) - request->length) {
		request->length = 0;
		return true;
	}
	memcpy((void *)request->flits + request->length, flits + skip, bytes);
	request->length += bytes;
	if (!(high & F_WR_EOP))
		return false;
	if (G_WR_BCNTLFLT(high) % sizeof(*flits))
		request->length -= sizeof(*flits) -
				   G_WR_BCNTLFLT(high) % sizeof(*flits);
	return true;
}

/* The driver completes a request's first descriptor after all its others. */
bool model_ring_fetch(enum model_queue queue, struct request *request)
{
	const __be64 *flits;

	request->descriptors = 0;
	request->length = 0;
	while ((flits = next_descriptor(&egress[queue])))
		if (append(request, flits))
			return true;
	request->length = 0;
	return request->descriptors;
}

/* Whether all that the driver has been given so far has been fetched. */
bool model_ring_is_drained(enum model_queue queue)
{
	struct sge_txq *txq = &qset->txq[queue];
	bool drained;

	spin_lock_bh(&txq->lock);
	drained = skb_queue_empty(&txq->sendq) &&
		  txq->pidx == egress[queue].index;
	spin_unlock_bh(&txq->lock);
	return drained;
}

/* A register in RAM would lose returned credits, so the driver's index is used. */
static u32 responses_unread(void)
{
	return (responses.index + responses.size - READ_ONCE(qset->rspq.cidx)) %
	       responses.size;
}

static void wait_for_driver(void)
{
	model_card_interrupt();
	if (responses_unread())
		schedule_timeout_idle(1);
	cond_resched();
}

static u32 take_credits(enum model_queue queue)
{
	u32 credits = min_t(u32, egress[queue].credits, M_RSPD_TXQ1_CR);

	egress[queue].credits -= credits;
	return credits;
}

static void respond(u8 opcode, u32 flags, u32 length, const void *message,
		    size_t size)
{
	struct response *response = (struct response *)responses.base +
				    responses.index;

	while (responses_unread() == responses.size - 1)
		wait_for_driver();
	flags |= V_RSPD_TXQ1_CR(take_credits(MODEL_DATA)) |
		 V_RSPD_TXQ2_CR(take_credits(MODEL_CONTROL));
	response->rss = (struct rss_header){ .opcode = opcode };
	response->flags = htonl(flags | responses.generation << S_RSPD_GEN1);
	response->length = htonl(length);
	if (size)
		memcpy(response->message, message, size);
	/* Pairs with the dma_rmb() in process_responses(). */
	dma_wmb();
	WRITE_ONCE(response->generation, responses.generation);
	advance(&responses);
}

static void *next_buffer(struct ring *list)
{
	struct free_buffer *buffer = (struct free_buffer *)list->base +
				     list->index;

	while (ntohl(READ_ONCE(buffer->generation)) >> S_FLD_GEN1 !=
		       list->generation ||
	       ntohl(READ_ONCE(buffer->generation2)) != list->generation)
		wait_for_driver();
	/* Pairs with the dma_wmb() before sge.c writes the generation. */
	dma_rmb();
	advance(list);
	return phys_to_virt((u64)ntohl(buffer->address_high) << 32 |
			    ntohl(buffer->address_low));
}

static struct ring *free_list_for(size_t length)
{
	return &free_lists[length > free_lists[0].buffer_size];
}

/* Shows where the next message would go. It may have room for less. */
int model_ring_get_buffers(size_t length, struct kvec buffers[2])
{
	struct ring list = *free_list_for(length);
	int count;

	for (count = 0; count < 2 && length; count++) {
		buffers[count].iov_base = next_buffer(&list);
		buffers[count].iov_len = min_t(size_t, length,
					       list.buffer_size);
		length -= buffers[count].iov_len;
	}
	return count;
}

void model_ring_post_buffers(size_t asked, size_t length)
{
	struct ring *list = free_list_for(asked);
	u32 which = list == free_lists ? 0 : 1U << S_RSPD_FLQ;
	u32 flags = F_RSPD_OFFLOAD | F_RSPD_SOP;
	u8 opcode = 0;

	while (length) {
		u32 part = min_t(size_t, length, list->buffer_size);
		u8 *buffer = next_buffer(list);

		if (flags & F_RSPD_SOP)
			opcode = buffer[0];
		length -= part;
		respond(opcode, flags | (length ? 0 : F_RSPD_EOP), which | part,
			NULL, 0);
		flags &= ~F_RSPD_SOP;
	}
}

void model_ring_post(const void *message, size_t length)
{
	struct kvec buffers[2];

	if (length <= sizeof_field(struct response, message)) {
		respond(*(const u8 *)message,
			F_RSPD_OFFLOAD | F_RSPD_IMM_DATA_VALID, 0, message,
			length);
		return;
	}
	model_ring_get_buffers(length, buffers);
	memcpy(buffers[0].iov_base, message, length);
	model_ring_post_buffers(length, length);
}

/* Returns false if the driver has yet to read some response. */
bool model_ring_flush(void)
{
	while (egress[MODEL_DATA].credits || egress[MODEL_CONTROL].credits)
		respond(0, 0, 0, NULL, 0);
	if (responses_unread())
		model_card_interrupt();
	return !responses_unread();
}
