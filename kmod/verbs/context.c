// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A process's context and PDs, and the file on which it rings its doorbells.
 * The RDMA core calls the first, and the provider's ioctl the second.
 */
#include <linux/anon_inodes.h>
#include <linux/file.h>

#include "verbs/verbs.h"

/*
 * The doorbell file can outlive its context and its link's registration. Its
 * ioctls then find no handles.
 */
struct doorbell {
	struct weft_link *link;
	u64 context;
};

u64 weft_context_id(struct ib_udata *udata)
{
	struct weft_context *context =
		rdma_udata_to_drv_context(udata, struct weft_context,
					  ibcontext);

	return context ? context->id : 0;
}

/*
 * Reads a command of @size bytes. A newer provider may send a longer one,
 * provided that the rest is zero.
 */
int weft_read_command(struct ib_udata *udata, void *command, size_t size)
{
	if (udata->inlen < size)
		return -EINVAL;
	if (udata->inlen > size &&
	    !ib_is_udata_cleared(udata, size, udata->inlen - size))
		return -EOPNOTSUPP;
	return ib_copy_from_udata(command, udata, size);
}

static long ring(struct weft_handle *handle, unsigned int command)
{
	switch (command) {
	case WEFT_RING_SEND:
	case WEFT_RING_SEND_MORE:
		if (!handle->qp)
			return -ENOENT;
		if (weft_qp_send_doorbell(handle->qp,
					  command == WEFT_RING_SEND_MORE))
			return WEFT_RING_HELD;
		return 0;
	case WEFT_RING_RECV:
		if (!handle->qp)
			return -ENOENT;
		weft_qp_recv_doorbell(handle->qp);
		return 0;
	case WEFT_RING_SRQ:
		if (!handle->srq)
			return -ENOENT;
		weft_rq_doorbell(handle->srq);
		return 0;
	default:
		return -ENOTTY;
	}
}

static long doorbell_ioctl(struct file *file, unsigned int command,
			   unsigned long number)
{
	const struct doorbell *doorbell = file->private_data;
	struct weft_handle *handle = weft_handle_get(doorbell->link, number);
	long err = -ENOENT;

	if (!handle)
		return err;
	if (handle->context == doorbell->context)
		err = ring(handle, command);
	weft_handle_put(handle);
	return err;
}

static int doorbell_release(struct inode *inode, struct file *file)
{
	struct doorbell *doorbell = file->private_data;

	put_device(&doorbell->link->ibdev.dev);
	kfree(doorbell);
	return 0;
}

static const struct file_operations doorbell_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = doorbell_ioctl,
	.compat_ioctl = doorbell_ioctl,
	.release = doorbell_release,
};

static struct file *open_doorbell(struct weft_link *link, u64 context)
{
	struct doorbell *doorbell;
	struct file *file;

	doorbell = kmalloc(sizeof(*doorbell), GFP_KERNEL_ACCOUNT);
	if (!doorbell)
		return ERR_PTR(-ENOMEM);
	doorbell->link = link;
	doorbell->context = context;
	file = anon_inode_getfile("[weft]", &doorbell_fops, doorbell, O_RDWR);
	if (IS_ERR(file))
		kfree(doorbell);
	else
		get_device(&link->ibdev.dev);
	return file;
}

static int init_context(struct ib_ucontext *ibcontext, struct ib_udata *udata)
{
	struct weft_context *context =
		container_of(ibcontext, struct weft_context, ibcontext);
	struct weft_context_resp response = {};
	static atomic64_t last_id;
	struct file *file;
	int err;

	if (udata->outlen < sizeof(response))
		return -EINVAL;
	context->id = atomic64_inc_return(&last_id);
	response.doorbell_fd = get_unused_fd_flags(O_CLOEXEC);
	if (response.doorbell_fd < 0)
		return response.doorbell_fd;

	err = ib_copy_to_udata(udata, &response, sizeof(response));
	file = err ? ERR_PTR(err) :
		     open_doorbell(to_weft_link(ibcontext->device),
				   context->id);
	if (IS_ERR(file)) {
		put_unused_fd(response.doorbell_fd);
		return PTR_ERR(file);
	}
	fd_install(response.doorbell_fd, file);
	return 0;
}

static int alloc_context(struct ib_ucontext *ibcontext, struct ib_udata *udata)
{
	int err = init_context(ibcontext, udata);

	if (err)
		weft_context_drop_task(ibcontext);
	return err;
}

/*
 * There is nothing to undo, since weft maps nothing into the process. But only
 * if a driver has disassociate_ucontext does the core remove a link without
 * waiting for programs to close it.
 */
static void forget_context(struct ib_ucontext *ibcontext)
{
}

static int alloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	struct weft_link *link = to_weft_link(pd->device);

	return atomic_add_unless(&link->pd_count, 1, WEFT_MAX_PDS) ? 0 :
								     -ENOMEM;
}

static int dealloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	atomic_dec(&to_weft_link(pd->device)->pd_count);
	return 0;
}

const struct ib_device_ops weft_context_ops = {
	.alloc_ucontext = alloc_context,
	.dealloc_ucontext = forget_context,
	.disassociate_ucontext = forget_context,
	.alloc_pd = alloc_pd,
	.dealloc_pd = dealloc_pd,
	INIT_RDMA_OBJ_SIZE(ib_ucontext, weft_context, ibcontext),
	INIT_RDMA_OBJ_SIZE(ib_pd, weft_pd, ibpd),
};
