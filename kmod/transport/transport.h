/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The stream: a TCP connection as the layers above see it, whether a kernel
 * socket or an adapter runs it.
 */
#ifndef WEFT_TRANSPORT_H
#define WEFT_TRANSPORT_H

#include <linux/mm_types.h>
#include <linux/module.h>
#include <linux/socket.h>

struct net;
struct sock;
struct weft_port;
struct weft_stream;

#define WEFT_CONGESTION_NAME 16

struct weft_stream_options {
	char congestion[WEFT_CONGESTION_NAME]; /* empty for the default */
	unsigned int peer_timeout_ms; /* zero for none */
	u8 tos;
	bool answers; /* replies are prompt, and can carry TCP's ACKs */
	bool reserves; /* memory reclaim may be waiting for it */

	/* For a dial. */
	const struct sock *cgroups; /* from weft_cgroups_get(), or NULL */
	int vrf; /* an interface index, or zero */
	bool to_self; /* the socket connects to itself */
};

struct weft_port_options {
	int vrf; /* an interface index, or zero */
	bool port_is_ours; /* another of our sockets has bound the port */
	bool v6only;
	u8 tos;
};

/*
 * Why a connection runs on a socket, though its link has an adapter that
 * offloads.
 */
enum weft_fallback {
	WEFT_FALLBACK_NONE,
	WEFT_FALLBACK_OFF,
	WEFT_FALLBACK_IPV6,
	WEFT_FALLBACK_NAMESPACE,
	WEFT_FALLBACK_IPSEC,
	WEFT_FALLBACK_LOCAL,
	WEFT_FALLBACK_ROUTE,
	WEFT_FALLBACK_ADAPTER,
	WEFT_FALLBACK_RESOURCES,
	WEFT_FALLBACK_ARP,
	WEFT_FALLBACK_MISSED, /* an eligible SYN was left to the host */
	WEFT_FALLBACKS,
};

/*
 * Events may come in softirq context, even from inside a send. They come one
 * at a time, and never after detach.
 */
struct weft_stream_events {
	void (*connected)(void *owner);
	/*
	 * An adapter cannot make this connection, but a socket may. No other
	 * event follows.
	 */
	void (*declined)(void *owner, enum weft_fallback why);
	/* Taking less than @length pauses the stream until it is resumed. */
	u32 (*data)(void *owner, const void *data, u32 length);
	/* Follows each run of data events. */
	void (*data_done)(void *owner);
	/* A send that fell short is worth trying again. */
	void (*writable)(void *owner);
	/* The last event. With no @error, all of the data has been taken. */
	void (*closed)(void *owner, int error);
};

/*
 * Is an end with @error reported only after all earlier data has been taken?
 * That holds for a FIN or a reset, which may follow a Terminate. Any other end
 * is reported at once.
 */
static inline bool weft_end_follows_data(int error)
{
	return !error || error == -ECONNRESET || error == -EPIPE;
}

enum weft_send_end {
	WEFT_END_PUSH,
	WEFT_END_MORE, /* another send follows at once */
	WEFT_END_RECORD, /* the next send has to start a TCP segment */
};

struct weft_stream_ops {
	struct module *owner; /* an offload module, which each stream pins */
	char name[8];
	void (*attach)(struct weft_stream *stream,
		       const struct weft_stream_options *options,
		       const struct weft_stream_events *events, void *owner);
	/*
	 * Returns the bytes taken, without waiting for room. The stream keeps
	 * a reference on @page for as long as it needs them.
	 */
	int (*send)(struct weft_stream *stream, struct page *page, u32 offset,
		    u32 length, enum weft_send_end end);
	u32 (*segment_size)(struct weft_stream *stream);
	/*
	 * How much can be sent without the peer's window cutting a segment
	 * short. If that is nothing, a writable event follows.
	 */
	u32 (*whole_segments)(struct weft_stream *stream);
	/* Ends a pause in the data events. Callable in any context. */
	void (*resume)(struct weft_stream *stream);
	void (*shutdown)(struct weft_stream *stream);
	void (*detach)(struct weft_stream *stream);
	/* Could any byte that it has taken still be unacknowledged? */
	bool (*undelivered)(struct weft_stream *stream);
	/*
	 * Optional. Returns the MTU in use if the stream has stalled as it would
	 * on a path with a smaller one, and otherwise zero.
	 */
	u32 (*suspect_mtu)(struct weft_stream *stream);
	/*
	 * Returns at once. Without @reset, what was sent is still delivered, for
	 * up to the close timeout, and what arrives is dropped.
	 */
	void (*release)(struct weft_stream *stream, bool reset);
};

struct weft_stream {
	const struct weft_stream_ops *ops;
	struct sockaddr_storage local;
	struct sockaddr_storage remote;
	/*
	 * How long a release may go on delivering. The owner sets it before it
	 * sends data.
	 */
	unsigned int close_timeout_ms;
	/*
	 * The peer is about to close. A release lets it go first, so that the
	 * peer, and not this end's port, is left in TIME_WAIT.
	 */
	bool peer_closes_first;
	/* A firewall has rejected the dial. It is set before the closed event. */
	bool filtered;
};

static inline bool weft_is_offloaded(const struct weft_stream *stream)
{
	return stream->ops->owner;
}

static inline void weft_stream_release(struct weft_stream *stream, bool reset)
{
	struct module *owner = stream->ops->owner;

	/*
	 * Pin the module for the call, since the stream's own reference may be
	 * dropped before the call returns.
	 */
	__module_get(owner);
	stream->ops->release(stream, reset);
	module_put(owner);
}

/* Takes over @stream, not yet attached. Called in process context. */
typedef void weft_incoming_fn(void *owner, struct weft_stream *stream);

struct weft_stream *
weft_socket_connect(struct net *net, const struct sockaddr_storage *local,
		    const struct sockaddr_storage *remote,
		    const struct weft_stream_options *options);
struct weft_port *weft_socket_listen(struct net *net,
				     const struct sockaddr_storage *address,
				     const struct weft_port_options *options,
				     weft_incoming_fn *incoming, void *owner);
void weft_socket_unlisten(struct weft_port *port);
int weft_socket_check_congestion(const char *name);
void weft_orphans_exit(void);
struct sock *weft_cgroups_get(void);
void weft_cgroups_put(struct sock *cgroups);

/*
 * For short bursts of data. It is unbound and of high priority, so that a
 * worker does not wait behind a program that polls.
 */
extern struct workqueue_struct *weft_data_wq;
/*
 * For the rest of a long transfer. It has ordinary priority, and shares the CPU
 * with programs.
 */
extern struct workqueue_struct *weft_bulk_wq;
/*
 * Replaces both for connections that memory reclaim may be waiting for, since
 * the other two's workers can themselves be waiting for reclaim.
 */
extern struct workqueue_struct *weft_reclaim_wq;
/* For accepting, for most CM events, and for teardown. */
extern struct workqueue_struct *weft_control_wq;

#endif
