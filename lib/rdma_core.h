/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What weft needs of libibverbs's private interface, whose headers no
 * distribution installs. The private functions are looked up and the sizes
 * that vary are measured at load time, so one binary serves every release.
 */
#ifndef WEFT_RDMA_CORE_H
#define WEFT_RDMA_CORE_H

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>
#include <stdbool.h>

/* The op table's layouts, named for the first release that had each. */
enum weft_layout {
	WEFT_LAYOUT_36,
	WEFT_LAYOUT_59,
	WEFT_LAYOUT_62,
	WEFT_LAYOUT_64,
	WEFT_LAYOUT_65,
	WEFT_LAYOUTS,
};

typedef void (*weft_op_fn)(void);

/* Far longer than the library's table. It skips the slots that are null. */
struct weft_op_table {
	weft_op_fn slot[256];
};

#define WEFT_MATCH_DRIVER_ID 3

struct weft_core_match {
	void *unused;
	uint64_t driver_id;
	uint16_t pci_ids[2];
	uint8_t kind;
};

struct weft_core_device {
	struct ibv_device ibv;
	const struct weft_core_driver *driver;
	int references;
	void *list[2];
	void *sysfs;
	uint64_t library[16];
};

struct weft_core_driver {
	const char *name;
	uint32_t min_abi;
	uint32_t max_abi;
	const struct weft_core_match *matches;
	void *unused[2];
	void *(*alloc_context)(struct ibv_device *device, int fd, void *data);
	weft_op_fn import_context;
	struct weft_core_device *(*alloc_device)(void *sysfs);
	void (*free_device)(struct weft_core_device *device);
};

/* The library keeps fields of its own behind the public MR and QP. */
struct weft_core_mr {
	struct ibv_mr ibv;
	uint64_t library[4];
};

struct weft_core_qp {
	union {
		struct ibv_qp ibv;
		struct ibv_qp_ex ex;
		uint32_t words[sizeof(struct ibv_qp_ex) / 4 + 32];
	};
};

/*
 * Space for the library to build the standard command @name in. Whatever
 * follows it in the same struct reaches the kernel as driver data.
 */
#define WEFT_CMD_WORDS(name) (WEFT_WORDS(cmd_hdr) + WEFT_WORDS(name))
#define WEFT_RESP_WORDS(name) WEFT_WORDS(name##_resp)
#define WEFT_WORDS(name) (sizeof(struct ib_uverbs_##name) / sizeof(uint64_t))

/* The library's ibv_cmd_* functions. Each returns 0 or an errno value. */
struct weft_core_commands {
	int (*query_device_any)(struct ibv_context *context,
				const struct ibv_query_device_ex_input *input,
				struct ibv_device_attr_ex *attr, size_t size,
				void *resp, size_t *resp_size);
	int (*query_port)(struct ibv_context *context, uint8_t port,
			  struct ibv_port_attr *attr, void *cmd, size_t size);
	int (*alloc_pd)(struct ibv_context *context, struct ibv_pd *pd,
			void *cmd, size_t size, void *resp, size_t resp_size);
	int (*dealloc_pd)(struct ibv_pd *pd);
	int (*reg_mr)(struct ibv_pd *pd, void *addr, size_t length,
		      uint64_t iova, int access, struct weft_core_mr *mr,
		      void *cmd, size_t size, void *resp, size_t resp_size);
	int (*rereg_mr)(struct weft_core_mr *mr, uint32_t flags, void *addr,
			size_t length, uint64_t iova, int access,
			struct ibv_pd *pd, void *cmd, size_t size, void *resp,
			size_t resp_size);
	int (*dereg_mr)(struct weft_core_mr *mr);
	int (*alloc_mw)(struct ibv_pd *pd, enum ibv_mw_type type,
			struct ibv_mw *mw, void *cmd, size_t size, void *resp,
			size_t resp_size);
	int (*dealloc_mw)(struct ibv_mw *mw);
	int (*create_cq)(struct ibv_context *context, int cqe,
			 struct ibv_comp_channel *channel, int vector,
			 struct ibv_cq *cq, void *cmd, size_t size, void *resp,
			 size_t resp_size);
	int (*resize_cq)(struct ibv_cq *cq, int cqe, void *cmd, size_t size,
			 void *resp, size_t resp_size);
	int (*destroy_cq)(struct ibv_cq *cq);
	int (*create_srq)(struct ibv_pd *pd, struct ibv_srq *srq,
			  struct ibv_srq_init_attr *init, void *cmd,
			  size_t size, void *resp, size_t resp_size);
	int (*modify_srq)(struct ibv_srq *srq, struct ibv_srq_attr *attr,
			  int mask, void *cmd, size_t size);
	int (*query_srq)(struct ibv_srq *srq, struct ibv_srq_attr *attr,
			 void *cmd, size_t size);
	int (*destroy_srq)(struct ibv_srq *srq);
	int (*create_qp)(struct ibv_pd *pd, struct ibv_qp *qp,
			 struct ibv_qp_init_attr *init, void *cmd, size_t size,
			 void *resp, size_t resp_size);
	int (*modify_qp)(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
			 void *cmd, size_t size);
	int (*query_qp)(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
			struct ibv_qp_init_attr *init, void *cmd, size_t size);
	int (*destroy_qp)(struct ibv_qp *qp);
	int (*attach_mcast)(struct ibv_qp *qp, const union ibv_gid *gid,
			    uint16_t lid);
	int (*detach_mcast)(struct ibv_qp *qp, const union ibv_gid *gid,
			    uint16_t lid);
};

extern struct weft_core_commands weft_cmd;

typedef bool (*weft_layout_test)(struct ibv_context *scratch,
				 enum weft_layout layout);

/* Returns the library's layout, or -1 after telling the user why not. */
int weft_core_load(weft_layout_test fits);
void weft_core_register(const struct weft_core_driver *driver);

/*
 * Allocates @size zeroed bytes that start with a struct ibv_context. The
 * context owns @fd, which is closed on failure too.
 */
void *weft_core_alloc_context(struct ibv_device *device, int fd, size_t size);
void weft_core_free_context(struct ibv_context *context);
/* The start of the library's own context, which ends with @context. */
void *weft_core_context(struct ibv_context *context);
int weft_core_get_context(struct ibv_context *context, void *cmd, size_t size,
			  void *resp, size_t resp_size);
void weft_core_set_ops(struct ibv_context *context,
		       const struct weft_op_table *ops);

/* Makes ibv_qp_to_qp_ex() accept @qp. */
void weft_core_extend_qp(struct weft_core_qp *qp);

#endif /* WEFT_RDMA_CORE_H */
