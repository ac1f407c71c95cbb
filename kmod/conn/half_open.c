// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The connections that a listener has taken from TCP, and whose MPA request is
 * still to come. The listeners in iwcm/ and rendezvous/ each have such a list.
 */
#include "conn/conn.h"

/* Beyond this the oldest is reset, so idle clients cannot lock others out. */
#define MAX_HALF_OPEN 1024

void weft_half_open_init(struct weft_half_open *list)
{
	spin_lock_init(&list->lock);
	INIT_LIST_HEAD(&list->conns);
}

/* Resets the oldest, if there are more than @keep. Returns false otherwise. */
static bool evict_oldest(struct weft_half_open *list, u32 keep)
{
	struct weft_conn *conn = NULL;

	spin_lock(&list->lock);
	if (list->count > keep) {
		conn = list_first_entry(&list->conns, struct weft_conn,
					half_open_node);
		weft_conn_get(conn);
	}
	spin_unlock(&list->lock);
	if (!conn)
		return false;
	weft_conn_handle(conn, WEFT_EV_EVICT);
	weft_conn_put(conn);
	return true;
}

/* Starts the new connection @conn on @stream, which came in to @local. */
void weft_half_open_add(struct weft_half_open *list, struct weft_conn *conn,
			struct weft_stream *stream,
			const struct sockaddr_storage *local)
{
	evict_oldest(list, MAX_HALF_OPEN - 1);
	conn->stream = stream;
	conn->local = *local;
	conn->remote = stream->remote;
	conn->half_open = list;
	spin_lock(&list->lock);
	list_add_tail(&conn->half_open_node, &list->conns);
	list->count++;
	spin_unlock(&list->lock);

	weft_conn_get(conn);
	weft_conn_handle(conn, WEFT_EV_INCOMING);
	weft_conn_put(conn);
}

/* Takes @conn off its list, if it is on one. Its listener may then be freed. */
void weft_half_open_remove(struct weft_conn *conn)
{
	struct weft_half_open *list = conn->half_open;

	if (!list)
		return;
	conn->half_open = NULL;
	spin_lock(&list->lock);
	list_del(&conn->half_open_node);
	list->count--;
	spin_unlock(&list->lock);
}

/* Resets all the connections of a listener that has stopped taking new ones. */
void weft_half_open_clear(struct weft_half_open *list)
{
	while (evict_oldest(list, 0))
		cond_resched();
}
