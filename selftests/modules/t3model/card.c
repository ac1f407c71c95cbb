// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What cxgb3_main.c and t3_hw.c do for the three files that the model links. */
#include <linux/dma-mapping.h>

#include "model.h"
#include "regs.h"

static const unsigned short mtus[NMTUS] = { 88,	  88,	256,  512,
					    576,  1024, 1280, 1492,
					    1500, 2002, 2048, 4096,
					    4352, 8192, 9000, MODEL_MAX_MTU };

struct adapter model_adapter;
struct workqueue_struct *cxgb3_wq;

static struct adapter *const adapter = &model_adapter;
static struct sge_qset *const qset = &model_adapter.sge.qs[0];
static u32 registers[SZ_4K / sizeof(u32)];
static irq_handler_t interrupt_handler;
static work_func_t restart[SGE_TXQ_PER_SET];
static bool takes_messages;

void t3_set_reg_field(struct adapter *adap, unsigned int addr, u32 mask,
		      u32 val)
{
	t3_write_reg(adap, addr, (t3_read_reg(adap, addr) & ~mask) | val);
}

void t3_fatal_err(struct adapter *adap)
{
	model_violation("cxgb3 declared a fatal error");
}

/* cxgb3 offers the following to RDMA and iSCSI clients, which have no model. */
static int not_modelled(const char *function)
{
	model_violation("%s is not modelled", function);
	return -EOPNOTSUPP;
}

int t3_sge_init_cqcntxt(struct adapter *adap, unsigned int id, u64 base_addr,
			unsigned int size, int rspq, int ovfl_mode,
			unsigned int credits, unsigned int credit_thres)
{
	return not_modelled(__func__);
}

int t3_sge_disable_cqcntxt(struct adapter *adap, unsigned int id)
{
	return not_modelled(__func__);
}

int t3_sge_cqcntxt_op(struct adapter *adap, unsigned int id, unsigned int op,
		      unsigned int credits)
{
	return not_modelled(__func__);
}

int t3_mc7_bd_read(struct mc7 *mc7, unsigned int start, unsigned int n,
		   u64 *buf)
{
	return not_modelled(__func__);
}

void t3_tp_get_mib_stats(struct adapter *adap, struct tp_mib_stats *tps)
{
	not_modelled(__func__);
}

int t3_get_fw_version(struct adapter *adap, u32 *vers)
{
	return not_modelled(__func__);
}

int t3_get_tp_version(struct adapter *adap, u32 *vers)
{
	return not_modelled(__func__);
}

/* Only an error interrupt leads here, and the model raises none. */
int t3_slow_intr_handler(struct adapter *adap)
{
	return not_modelled(__func__);
}

void model_card_interrupt(void)
{
	t3_write_reg(adapter, A_SG_DATA_INTR, 1);
	local_bh_disable();
	local_irq_disable();
	interrupt_handler(0, adapter);
	local_irq_enable();
	local_bh_enable();
}

/* A write to a doorbell in RAM wakes nobody, so its writers are wrapped. */
static int send_and_kick(struct t3cdev *tdev, struct sk_buff *skb)
{
	int status = NET_XMIT_DROP;

	if (!READ_ONCE(takes_messages)) {
		model_violation("a message after the client was removed");
		kfree_skb(skb);
	} else if (skb->priority > CPL_PRIORITY_CONTROL) {
		model_violation("a message for queue set %u",
				skb->priority >> 1);
		kfree_skb(skb);
	} else {
		status = t3_offload_tx(tdev, skb);
		model_engine_kick();
	}
	return status;
}

/*
 * sge.c restarts a full ring from a work item that takes the ring's lock with
 * softirqs enabled, though they take it too.
 */
static void restart_and_kick(struct work_struct *work)
{
	struct sge_txq *txq = container_of(work, struct sge_txq, qresume_task);

	local_bh_disable();
	restart[txq - qset->txq](work);
	local_bh_enable();
	model_engine_kick();
}

static void wrap_restart(enum model_queue queue)
{
	restart[queue] = qset->txq[queue].qresume_task.func;
	INIT_WORK(&qset->txq[queue].qresume_task, restart_and_kick);
}

static int start_queues(void)
{
	struct net_device *port = adapter->port[0];
	int err;

	err = t3_sge_alloc_qset(adapter, 0, 1, 0, &adapter->params.sge.qset[0],
				SGE_TXQ_PER_SET, port,
				netdev_get_tx_queue(port, 0));
	if (err)
		return err;
	wrap_restart(MODEL_DATA);
	wrap_restart(MODEL_CONTROL);
	netif_napi_add(port, &qset->napi, qset->napi.poll);
	napi_enable(&qset->napi);
	t3_start_sge_timers(adapter);
	t3_sge_start(adapter);
	WRITE_ONCE(takes_messages, true);
	return 0;
}

static void stop_queues(void)
{
	napi_disable(&qset->napi);
	WRITE_ONCE(takes_messages, false);
	/* This also waits for senders, which have softirqs disabled. */
	netif_napi_del(&qset->napi);
	t3_sge_stop_dma(adapter);
	flush_workqueue(cxgb3_wq);
	t3_stop_sge_timers(adapter);
	/* sge.c forgets a message of which it has had only the first buffer. */
	kfree_skb(qset->rspq.pg_skb);
	t3_free_sge_resources(adapter);
}

int model_card_plug(void)
{
	struct t3cdev *tdev = &adapter->tdev;
	bool t3a = model_switch(t3a);
	int err;

	ASSERT_RTNL();
	if (offload_running(adapter))
		return 0;
	adapter->params.rev = t3a ? T3_REV_A : T3_REV_C;
	tdev->type = t3a ? T3A : T3C;
	tdev->lldev = adapter->port[0];
	err = start_queues();
	if (err)
		return err;
	err = model_engine_start();
	if (err)
		goto stop_queues;
	err = cxgb3_offload_activate(adapter);
	if (err)
		goto stop_engine;
	set_bit(OFFLOAD_DEVMAP_BIT, &adapter->open_device_map);
	cxgb3_add_clients(tdev);
	cxgb3_event_notify(tdev, OFFLOAD_STATUS_UP, 0);
	return 0;

stop_engine:
	model_engine_stop();
stop_queues:
	stop_queues();
	return err;
}

static struct l2t_data *l2_table(void)
{
	return rtnl_dereference(adapter->tdev.l2opt);
}

static unsigned int l2_entries_held(void)
{
	struct l2t_data *table = l2_table();
	unsigned int i, held = 0;

	for (i = 0; i < table->nentries; i++)
		held += atomic_read(&table->l2tab[i].refcnt) != 0;
	return held;
}

/* cxgb3 frees the table without the messages that still wait for ARP. */
static void purge_arp_queues(void)
{
	struct l2t_data *table = l2_table();
	unsigned int i;

	for (i = 0; i < table->nentries; i++) {
		spin_lock_bh(&table->l2tab[i].lock);
		__skb_queue_purge(&table->l2tab[i].arpq);
		spin_unlock_bh(&table->l2tab[i].lock);
	}
}

/* As after a fatal error, DMA has stopped before the clients hear of it. */
void model_card_unplug(void)
{
	struct t3cdev *tdev = &adapter->tdev;

	ASSERT_RTNL();
	if (!offload_running(adapter))
		return;
	model_engine_stop();
	cxgb3_event_notify(tdev, OFFLOAD_STATUS_DOWN, 0);
	cxgb3_remove_clients(tdev);
	if (l2_entries_held())
		model_violation(
			"L2T entries are held after the client was removed");
	flush_work(&T3C_DATA(tdev)->tid_release_task);
	tdev->lldev = NULL;
	cxgb3_set_dummy_ops(tdev);
	clear_bit(OFFLOAD_DEVMAP_BIT, &adapter->open_device_map);
	purge_arp_queues();
	stop_queues();
	cxgb3_offload_deactivate(adapter);
}

/* How many TIDs of all three kinds, and L2T entries, cxgb3 has lent out. */
unsigned int model_card_host_entries(void)
{
	struct tid_info *tids;

	if (!offload_running(adapter))
		return 0;
	tids = &T3C_DATA(&adapter->tdev)->tid_maps;
	return abs(atomic_read(&tids->tids_in_use)) +
	       READ_ONCE(tids->atids_in_use) + READ_ONCE(tids->stids_in_use) +
	       l2_entries_held();
}

void model_card_insert(struct net_device *port)
{
	struct port_info *info = netdev_priv(port);

	info->adapter = adapter;
	info->qs = qset;
	info->nqsets = 1;
	adapter->port[0] = port;
	cxgb3_adapter_ofld(adapter);
	adapter->tdev.send = send_and_kick;
}

void model_card_remove(void)
{
	cxgb3_adapter_unofld(adapter);
	adapter->port[0] = NULL;
}

static void free_function(struct device *device)
{
	kfree(to_pci_dev(device));
}

/* On no bus, so behind no IOMMU: its DMA addresses are physical addresses. */
static struct pci_dev *make_function(void)
{
	struct pci_dev *function = kzalloc(sizeof(*function), GFP_KERNEL);

	if (!function)
		return NULL;
	device_initialize(&function->dev);
	function->dev.release = free_function;
	if (dev_set_name(&function->dev, "t3model") ||
	    dma_coerce_mask_and_coherent(&function->dev, DMA_BIT_MASK(64))) {
		put_device(&function->dev);
		return NULL;
	}
	return function;
}

int model_card_init(void)
{
	cxgb3_wq = alloc_ordered_workqueue("cxgb3", 0);
	if (!cxgb3_wq)
		return -ENOMEM;
	adapter->pdev = make_function();
	if (!adapter->pdev) {
		destroy_workqueue(cxgb3_wq);
		return -ENOMEM;
	}
	adapter->name = "t3model";
	adapter->regs = (__force void __iomem *)registers;
	adapter->mc5.tcam_size = MODEL_TIDS + MODEL_SERVERS;
	adapter->params.mc5.nservers = MODEL_SERVERS;
	adapter->params.nports = 1;
	adapter->params.offload = 1;
	adapter->params.rev = T3_REV_C;
	memcpy(adapter->params.mtus, mtus, sizeof(mtus));
	spin_lock_init(&adapter->stats_lock);
	t3_sge_prep(adapter, &adapter->params.sge);
	/* The handler for a shared line is the one that may be called at any time. */
	interrupt_handler = t3_intr_handler(adapter, true);
	return 0;
}

void model_card_exit(void)
{
	put_device(&adapter->pdev->dev);
	destroy_workqueue(cxgb3_wq);
}
