// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* No sequence of events makes the table ask for an action out of turn. */
#include "fuzz.h"
#include "proto/cm.h"

#define DID(action) BIT(WEFT_DO_##action)
#define BEGUN (DID(DIAL) | DID(ATTACH))
/* iw_cm has had CONNECT_REPLY or ESTABLISHED. */
#define UP (DID(CONFIRM) | DID(ACCEPT))
#define TORN_DOWN (DID(REJECT) | DID(CLOSE) | DID(RESET))

static const struct {
	u32 after_one_of;
	u32 never_after;
} rules[] = {
	[WEFT_DO_DIAL] = { 0, BEGUN },
	[WEFT_DO_ATTACH] = { 0, BEGUN },
	[WEFT_DO_REQUEST] = { DID(DIAL), DID(REQUEST) },
	[WEFT_DO_REDIAL] = { DID(REQUEST), UP },
	[WEFT_DO_FALL_BACK] = { DID(DIAL), DID(REQUEST) },
	[WEFT_DO_CONFIRM] = { DID(REQUEST), UP },
	[WEFT_DO_PASS_REQUEST] = { DID(ATTACH), DID(PASS_REQUEST) },
	[WEFT_DO_ACCEPT] = { DID(PASS_REQUEST), UP },
	[WEFT_DO_REJECT] = { DID(PASS_REQUEST), UP },
	[WEFT_DO_DROP_DEADLINE] = { UP, DID(DRAIN) | DID(TERMINATE) },
	[WEFT_DO_DRAIN] = { UP, DID(DRAIN) | DID(TERMINATE) },
	[WEFT_DO_TERMINATE] = { UP, DID(TERMINATE) },
	[WEFT_DO_CLOSE] = { UP | DID(REQUEST), 0 },
	[WEFT_DO_RESET] = { 0, 0 },
};

struct life {
	enum weft_cm_state state;
	u32 done;
};

static void step(struct life *life, enum weft_cm_event event)
{
	struct weft_cm_move move = weft_cm_move(life->state, event);
	u32 needed = rules[move.action].after_one_of;

	assert(weft_cm_state_name(move.next) && weft_cm_event_name(event));
	if (move.action == WEFT_DO_NOTHING) {
		assert(move.next == life->state);
		return;
	}
	assert(!needed || life->done & needed);
	assert(!(life->done & (rules[move.action].never_after | TORN_DOWN)));
	if (move.action == WEFT_DO_ACCEPT)
		assert(event == WEFT_EV_ACCEPT);
	if (move.action == WEFT_DO_REDIAL)
		life->done &= ~DID(REQUEST);
	life->done |= BIT(move.action);
	life->state = move.next;
	assert((life->state == WEFT_CM_CLOSED) == !!(life->done & TORN_DOWN));
}

static bool ends(struct life life, enum weft_cm_event event)
{
	step(&life, event);
	return life.done & TORN_DOWN;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct life life = { .state = WEFT_CM_IDLE };

	for (size_t i = 0; i < size; i++) {
		step(&life, data[i] % WEFT_CM_EVENTS);
		assert(ends(life, WEFT_EV_ABORT));
		if (life.done & BEGUN)
			assert(ends(life, WEFT_EV_TIMEOUT) &&
			       ends(life, WEFT_EV_BROKEN) &&
			       ends(life, WEFT_EV_FIN));
	}
	return 0;
}
