// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The list of adapters, and the building of messages for them. All the other
 * files of t3/ call it.
 */
#include "t3/t3.h"

DEFINE_SPINLOCK(t3_lock);
LIST_HEAD(t3_adapters);

struct t3_adapter *t3_adapter_of(const struct t3cdev *tdev)
{
	struct t3_adapter *adapter;

	lockdep_assert_held(&t3_lock);

	list_for_each_entry(adapter, &t3_adapters, node)
		if (adapter->tdev == tdev)
			return adapter;
	return NULL;
}

struct t3_adapter *t3_adapter_of_port(const struct net_device *netdev)
{
	struct t3_adapter *adapter;

	lockdep_assert_held(&t3_lock);

	list_for_each_entry(adapter, &t3_adapters, node)
		for (int i = 0; i < adapter->ports.nports; i++)
			if (adapter->ports.lldevs[i] == netdev)
				return adapter;
	return NULL;
}

/* Allocates an skb with room for any message but data. */
struct sk_buff *t3_new_message(gfp_t gfp)
{
	return alloc_skb(sizeof(struct cpl_act_open_req), gfp | __GFP_NOWARN);
}

/*
 * Appends a zeroed message with its header. FW_WROPCODE_FORWARD messages take
 * the control queue. The others take the data queue, to stay behind the flow's
 * data.
 */
void *t3_put_message(struct sk_buff *skb, size_t size, u8 request, u8 opcode,
		     u32 tid)
{
	struct {
		struct work_request_hdr wr;
		union opcode_tid ot;
	} *message = __skb_put_zero(skb, size);

	message->wr.wr_hi = htonl(V_WR_OP(request));
	OPCODE_TID(message) = htonl(MK_OPCODE_TID((u32)opcode, tid));
	if (request == FW_WROPCODE_FORWARD)
		skb->priority = CPL_PRIORITY_CONTROL;
	else
		message->wr.wr_lo = htonl(V_WR_TID(tid));
	return message;
}
