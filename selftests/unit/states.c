// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Every state and event pair of the connection table, and what iw_cm needs. */
#include "lib/ktap.h"
#include "proto/cm.h"

/*
 * One column per event, in the enum's order. A cell is the next state's letter
 * and the action's, or ".." if nothing happens.
 */
static const char state_letters[] = "ICRQOEDTX";
static const char action_letters[] = ".drbpqoajcxntFR";
static const char *const expected[WEFT_CM_STATES] = {
	/* connect, incoming, connected, declined, start frame, rejected, downgrade,
	 * accept, reject, ready, terminated, fault, FIN, broken, timeout, evict,
	 * close, abort
	 */
	"Cd Qp .. .. .. .. .. .. .. .. .. .. .. .. .. .. XR XR",
	".. .. Rq Cb .. .. .. .. .. .. .. .. XR XR XR .. XR XR",
	".. .. .. .. Ec XF Cr .. .. .. .. .. XR XR XR .. XR XR",
	".. .. .. .. Oo .. .. .. .. .. .. .. XR XR XR XR .. XR",
	".. .. .. .. .. .. .. Ea Xj .. .. .. XR XR Xj .. .. XR",
	".. .. .. .. .. .. .. .. .. Ex XF Tt XF XR XR .. Dn XF",
	".. .. .. .. .. .. .. .. .. .. XF Tt XF XR XF .. .. XF",
	".. .. .. .. .. .. .. .. .. .. XF .. XF XR XF .. .. XF",
	".. .. .. .. .. .. .. .. .. .. .. .. .. .. .. .. .. ..",
};

static void every_pair(void)
{
	for (int state = 0; state < WEFT_CM_STATES; state++) {
		expect_eq(strlen(expected[state]), 3 * WEFT_CM_EVENTS - 1);
		for (int event = 0; event < WEFT_CM_EVENTS; event++) {
			struct weft_cm_move move = weft_cm_move(state, event);
			const char *cell = expected[state] + 3 * event;

			doing("%s while %s",
			      (char *)expect_ptr(
				      (char *)weft_cm_event_name(event)),
			      (char *)expect_ptr(
				      (char *)weft_cm_state_name(state)));
			expect_eq(action_letters[move.action], cell[1]);
			expect_eq(state_letters[move.next],
				  cell[0] == '.' ? state_letters[state] :
						   cell[0]);
		}
	}
}

/* Teardown ends the connection and nothing else does. */
static void one_way_out(void)
{
	for (int state = 0; state < WEFT_CM_CLOSED; state++) {
		doing("%s", weft_cm_state_name(state));
		expect_eq(weft_cm_move(state, WEFT_EV_ABORT).next,
			  WEFT_CM_CLOSED);
		for (int event = 0; event < WEFT_CM_EVENTS; event++) {
			struct weft_cm_move move = weft_cm_move(state, event);

			expect_eq(move.next == WEFT_CM_CLOSED,
				  move.action == WEFT_DO_CLOSE ||
					  move.action == WEFT_DO_RESET ||
					  move.action == WEFT_DO_REJECT);
		}
	}
}

static void every_wait_ends(void)
{
	static const enum weft_cm_event endings[] = { WEFT_EV_TIMEOUT,
						      WEFT_EV_FIN,
						      WEFT_EV_BROKEN };

	for (int state = WEFT_CM_CONNECTING; state < WEFT_CM_CLOSED; state++) {
		doing("%s", weft_cm_state_name(state));
		for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
			expect_eq(weft_cm_move(state, endings[i]).next,
				  WEFT_CM_CLOSED);
	}
}

/* No path comes up twice, which would repeat CONNECT_REPLY or ESTABLISHED. */
static void never_back_to_setup(void)
{
	for (int state = WEFT_CM_ESTABLISHED; state < WEFT_CM_STATES; state++) {
		for (int event = 0; event < WEFT_CM_EVENTS; event++) {
			struct weft_cm_move move = weft_cm_move(state, event);

			expect((int)move.next >= state);
			expect(move.action != WEFT_DO_ACCEPT &&
			       move.action != WEFT_DO_CONFIRM);
		}
	}
}

static const struct test_case cases[] = {
	{ "every-pair", every_pair, 0 },
	{ "one-way-out", one_way_out, 0 },
	{ "every-wait-ends", every_wait_ends, 0 },
	{ "never-back-to-set-up", never_back_to_setup, 0 },
};

int main(int argc, char **argv)
{
	return ktap_main(cases, ARRAY_SIZE(cases), argc, argv);
}
