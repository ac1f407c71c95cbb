// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connections that TCP has accepted, and whose request is still to come. */
#include "conn/conn.h"

/* Beyond this the oldest makes way, so idle clients lock nobody out. */
#define MAX_HALF_OPEN 1024

void weft_lobby_init(struct weft_lobby *lobby,
		     int (*offer)(struct weft_lobby *lobby,
				  struct weft_conn *conn))
{
	lobby->offer = offer;
	spin_lock_init(&lobby->lock);
	INIT_LIST_HEAD(&lobby->conns);
}

/* Returns false if no more than @keep are left. */
static bool evict_oldest(struct weft_lobby *lobby, u32 keep)
{
	struct weft_conn *conn = NULL;

	spin_lock(&lobby->lock);
	if (lobby->count > keep) {
		conn = list_first_entry(&lobby->conns, struct weft_conn,
					in_lobby);
		weft_conn_get(conn);
	}
	spin_unlock(&lobby->lock);
	if (!conn)
		return false;
	weft_conn_handle(conn, WEFT_EV_EVICT);
	weft_conn_put(conn);
	return true;
}

/* @conn is new, and has its stream. */
void weft_lobby_admit(struct weft_lobby *lobby, struct weft_conn *conn)
{
	evict_oldest(lobby, MAX_HALF_OPEN - 1);
	conn->lobby = lobby;
	spin_lock(&lobby->lock);
	list_add_tail(&conn->in_lobby, &lobby->conns);
	lobby->count++;
	spin_unlock(&lobby->lock);

	weft_conn_get(conn);
	weft_conn_handle(conn, WEFT_EV_INCOMING);
	weft_conn_put(conn);
}

void weft_lobby_leave(struct weft_conn *conn)
{
	struct weft_lobby *lobby = conn->lobby;

	if (!lobby)
		return;
	conn->lobby = NULL;
	spin_lock(&lobby->lock);
	list_del(&conn->in_lobby);
	lobby->count--;
	spin_unlock(&lobby->lock);
}

/* For a lobby that nothing is admitted to any more. */
void weft_lobby_clear(struct weft_lobby *lobby)
{
	while (evict_oldest(lobby, 0))
		cond_resched();
}
