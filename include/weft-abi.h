/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause */
/*
 * The interface between weft.ko and its libibverbs provider.
 *
 * WEFT_ABI_VERSION changes only if an older provider would stop working.
 * Commands and responses grow at their ends, and reserved fields are zero.
 */
#ifndef WEFT_ABI_H
#define WEFT_ABI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define WEFT_ABI_VERSION 1

/* "weft" in ASCII, far from the ids that enum rdma_driver_id hands out. */
#define WEFT_DRIVER_ID 0x77656674

#define WEFT_MAX_SGE 32
#define WEFT_MAX_INLINE 512
#define WEFT_MAX_QP_WR (1 << 15)
#define WEFT_MAX_SRQ_WR (1 << 17)
#define WEFT_MAX_CQE (1 << 22)
#define WEFT_MAX_MESSAGE (1U << 31)

#define WEFT_RING_ALIGN 64

/*
 * A ring lives in the process's own memory, which the kernel pins. Entries
 * follow this header. Indices run freely, and entry i is in slot i % slots.
 *
 * The producer fills entries, stores @head with release order, issues a full
 * barrier and reads @wake. The consumer stores @wake, issues a full barrier
 * and reads @head again. So one of them always notices the other.
 */
struct weft_ring_header {
	__u32 head;
	__u32 reserved1[15];
	__u32 tail;
	__u32 wake;
	__u32 status; /* written by the kernel, whichever side it is */
	__u32 provider; /* for its own use: the kernel only carries it over */
	__u32 reserved2[12];
};

enum weft_ring_wake {
	/* Work queues: ring the doorbell. CQs: raise an event. */
	WEFT_WAKE_ANY = 1 << 0,
	/* CQs: raise an event for a solicited or failed completion. */
	WEFT_WAKE_SOLICITED = 1 << 1,
};

enum weft_ring_status {
	/* The kernel has let go of the ring, as when its link is removed. */
	WEFT_RING_DEAD = 1 << 0,
	/* Work queues: the QP's state allows posting. */
	WEFT_RING_OPEN = 1 << 1,
	/* Send queues: the peer is known not to take Send with immediate. */
	WEFT_RING_NO_SEND_IMM = 1 << 2,
};

struct weft_ring_desc {
	__aligned_u64 addr; /* zeroed memory, aligned to WEFT_RING_ALIGN */
	__u32 slots; /* a power of two, and the depth that the queue gets */
	__u32 stride; /* bytes per entry, a multiple of 16 */
};

struct weft_sge {
	__aligned_u64 addr;
	__u32 length;
	__u32 lkey;
};

enum weft_send_opcode {
	WEFT_WR_WRITE,
	WEFT_WR_WRITE_IMM,
	WEFT_WR_SEND,
	WEFT_WR_SEND_IMM,
	WEFT_WR_READ,
	WEFT_WR_CMP_SWAP,
	WEFT_WR_FETCH_ADD,
	WEFT_WR_LOCAL_INV,
	WEFT_WR_BIND_MW,
	WEFT_WR_SEND_INV,
	WEFT_WR_USER_END,
};

enum weft_send_flags {
	WEFT_SEND_FENCE = 1 << 0,
	WEFT_SEND_SIGNALED = 1 << 1,
	WEFT_SEND_SOLICITED = 1 << 2,
	WEFT_SEND_INLINE = 1 << 3,
};

/* Where a datagram goes. With @dgid and the Q_Key, it is the whole address. */
struct weft_ud_path {
	__u32 qp_num;
	__u8 sgid_index;
	__u8 traffic_class;
	__u8 hop_limit;
	__u8 reserved;
};

struct weft_send_entry {
	__aligned_u64 wr_id;
	__u8 opcode;
	__u8 flags;
	__u16 count; /* of SGEs, or of bytes with WEFT_SEND_INLINE */
	union {
		__be32 imm;
		__u32 key; /* to invalidate, or for a window to take */
	};
	union {
		__aligned_u64 remote_addr; /* for a bind, the window's start */
		struct weft_ud_path path;
	};
	union {
		__u32 rkey; /* for a bind, the window's present key */
		__u32 qkey;
	};
	__u32 reserved;
	union {
		struct {
			__aligned_u64 compare_add;
			__aligned_u64 swap;
		} atomic;
		struct {
			__aligned_u64 length;
			__u32 lkey;
			__u32 access; /* enum ib_uverbs_access_flags */
		} bind;
		__u8 dgid[16];
	};
	struct weft_sge sge[]; /* or the inline bytes */
};

struct weft_recv_entry {
	__aligned_u64 wr_id;
	__u32 count;
	__u32 reserved;
	struct weft_sge sge[];
};

/* As libibverbs numbers them, which the kernel does not. */
enum weft_wc_flags {
	WEFT_WC_GRH = 1 << 0,
	WEFT_WC_WITH_IMM = 1 << 1,
	WEFT_WC_WITH_INV = 1 << 3,
	/* With WEFT_WC_GRH, and not for programs: the GRH is an IPv4 header. */
	WEFT_WC_IPV4 = 1 << 7,
};

/*
 * @status and @opcode have the values of struct ib_uverbs_wc. A datagram's length
 * needs only 16 bits, so with WEFT_WC_GRH the upper half of @byte_len holds the
 * low bits of the source QP's number.
 */
struct weft_cq_entry {
	__aligned_u64 wr_id;
	__aligned_u64 timestamp; /* CLOCK_MONOTONIC in ns, if asked for */
	__u32 byte_len;
	union {
		__be32 imm;
		__u32 invalidated_key;
	};
	__u32 qp_num;
	__u8 status;
	__u8 opcode;
	__u8 flags;
	__u8 src_qp_high;
};

static inline __u32 weft_cq_entry_length(const struct weft_cq_entry *entry)
{
	return entry->flags & WEFT_WC_GRH ? entry->byte_len & 0xffff :
					    entry->byte_len;
}

static inline __u32 weft_cq_entry_src_qp(const struct weft_cq_entry *entry)
{
	if (!(entry->flags & WEFT_WC_GRH))
		return 0;
	return (__u32)entry->src_qp_high << 16 | entry->byte_len >> 16;
}

struct weft_context_resp {
	__s32 doorbell_fd;
	__u32 reserved;
};

enum weft_cq_flags {
	WEFT_CQ_TIMESTAMPS = 1 << 0,
};

struct weft_create_cq_cmd {
	struct weft_ring_desc ring;
	__u32 flags;
	__u32 reserved;
};

/* With an SRQ, @rq is all zero. */
struct weft_create_qp_cmd {
	struct weft_ring_desc sq;
	struct weft_ring_desc rq;
};

struct weft_create_srq_cmd {
	struct weft_ring_desc ring;
};

struct weft_create_srq_resp {
	__u32 srq_num;
	__u32 reserved;
};

/*
 * For resizing a CQ or an SRQ. The kernel carries the header and the pending
 * entries over, and the provider leaves both rings alone until it is done.
 */
struct weft_resize_cmd {
	struct weft_ring_desc ring;
};

/*
 * Doorbells are ioctls on the context's doorbell_fd. The argument is the
 * number of one of that context's QPs or SRQs, by value.
 *
 * WEFT_RING_SEND_MORE says that more posts are likely to follow. The kernel
 * may then clear @wake and wait up to a millisecond for them, or until
 * WEFT_RING_SEND. It returns WEFT_RING_HELD if it does.
 *
 * ENOENT means that the queue is being taken away. Once its ring is dead,
 * the entries before @tail have completed, and the others never will.
 */
#define WEFT_RING_HELD 1
#define WEFT_IOCTL_TYPE 0x1b
#define WEFT_RING_SEND _IO(WEFT_IOCTL_TYPE, 0xe0)
#define WEFT_RING_SEND_MORE _IO(WEFT_IOCTL_TYPE, 0xe1)
#define WEFT_RING_RECV _IO(WEFT_IOCTL_TYPE, 0xe2)
#define WEFT_RING_SRQ _IO(WEFT_IOCTL_TYPE, 0xe3)

#endif /* WEFT_ABI_H */
