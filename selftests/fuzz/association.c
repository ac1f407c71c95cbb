// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Two QPs dial, send and are reset, while any message may be late, and either end
 * of any connection may be lost. The hellos, Acks and states are the module's own.
 * No request may take effect twice, out of order or in another association, and
 * once the losses stop, two QPs that have met must finish their work.
 */
#include "fuzz.h"
#include "proto/ack.h"
#include "proto/association.h"

#define CONNS 8
#define QUEUE 32
#define IRD 2

enum kind {
	HELLO,
	ACK,
	REQUEST,
	RESPONSE
};

struct message {
	enum kind kind;
	struct weft_hello hello;
	struct weft_segment ack;
	/* Only for the checks. A real frame has neither. */
	u32 number, life;
};

/* One end of a TCP connection. Messages still arrive after the other has gone. */
struct socket {
	enum {
		CLOSED,
		AWAIT_HELLO,
		OPENING,
		OPEN
	} state;
	bool initiator, established;
	struct weft_hello ours, theirs;
	struct message queue[QUEUE];
	u32 head, tail;
};

/* Every request has a response, as an atomic does. */
struct qp {
	struct weft_association assoc;
	struct socket *socket;
	u32 life; /* how often it has been reset */
	u32 peer_life;
	bool used;
	u32 posted, next, sent, acked, answered;
	u32 accepted, responded;
};

static struct socket sockets[CONNS][2];
static struct qp qps[2];
static u64 next_random;

static struct socket *far_end(struct socket *socket)
{
	return &sockets[0][0] + ((socket - &sockets[0][0]) ^ 1);
}

static bool send_message(struct socket *socket, struct message message)
{
	struct socket *to = far_end(socket);

	if (to->head - to->tail == QUEUE)
		return false;
	to->queue[to->head++ % QUEUE] = message;
	return true;
}

static void send_ack(struct qp *qp)
{
	struct weft_ack ack = { .accepted = qp->accepted,
				.answered = qp->answered };
	struct message message = { .kind = ACK, .life = qp->life };

	weft_ack_encode(&ack, &message.ack);
	send_message(qp->socket, message);
}

static void lose(struct qp *qp, struct socket *socket)
{
	if (qp->socket == socket && socket->state >= OPENING)
		weft_assoc_step(&qp->assoc, qp->used ? WEFT_ASSOC_LOST_USED :
						       WEFT_ASSOC_LOST_UNUSED);
	if (qp->socket == socket)
		qp->socket = NULL;
	socket->state = CLOSED;
}

static void reset(struct qp *qp)
{
	if (qp->socket)
		lose(qp, qp->socket);
	*qp = (struct qp){ .life = qp->life + 1 };
	weft_assoc_step(&qp->assoc, WEFT_ASSOC_START);
}

static void dial(int side)
{
	struct qp *qp = &qps[side];

	if (qp->socket || !weft_assoc_rights(qp->assoc.state))
		return;
	for (int i = 0; i < CONNS; i++) {
		struct socket *socket = &sockets[i][side];

		if (sockets[i][0].state || sockets[i][1].state)
			continue;
		*socket = (struct socket){ .state = AWAIT_HELLO,
					   .initiator = true };
		*far_end(socket) = (struct socket){ .state = AWAIT_HELLO };
		weft_assoc_request(&qp->assoc, &socket->ours, ++next_random);
		send_message(socket, (struct message){ .kind = HELLO,
						       .hello = socket->ours });
		qp->socket = socket;
		return;
	}
}

static void establish(struct qp *qp)
{
	if (!qp->socket->established)
		weft_assoc_meet(&qp->assoc, &qp->socket->ours,
				&qp->socket->theirs);
	qp->socket->established = true;
	assert(qp->assoc.state == WEFT_ASSOC_CONNECTED);
}

/* The lower end's dial wins, and a request that resumes ends an open connection. */
static bool make_way(struct qp *qp, const struct weft_hello *request)
{
	unsigned int right = weft_assoc_judge(&qp->assoc, request);

	if (!right || !qp->socket)
		return right;
	if (qp->socket->state == AWAIT_HELLO ? qp == &qps[0] :
					       right != WEFT_MAY_RESUME)
		return false;
	lose(qp, qp->socket);
	return weft_assoc_judge(&qp->assoc, request);
}

static void take_hello(struct qp *qp, struct socket *socket, u32 peer_life)
{
	if (socket->initiator ?
		    !weft_assoc_reply_fits(&qp->assoc, &socket->theirs) :
		    !make_way(qp, &socket->theirs)) {
		lose(qp, socket);
		return;
	}
	socket->state = OPENING;
	qp->socket = socket;
	if (socket->initiator) {
		establish(qp);
		send_ack(qp);
		if (weft_assoc_met_at_reply(&socket->theirs)) {
			assert(!qp->used);
			qp->peer_life = peer_life;
			socket->state = OPEN;
		}
		return;
	}
	weft_assoc_reply(&qp->assoc, &socket->theirs, &socket->ours,
			 ++next_random);
	if (weft_assoc_met_at_reply(&socket->ours))
		establish(qp);
	send_message(socket, (struct message){ .kind = HELLO,
					       .hello = socket->ours,
					       .life = qp->life });
}

static void take_ack(struct qp *qp, const struct message *message)
{
	struct weft_ack ack;

	weft_ack_decode(&ack, &message->ack);
	assert(ack.accepted >= qp->acked && ack.accepted <= qp->sent);
	qp->acked = ack.accepted;
	if (qp->socket->state == OPEN)
		return;
	assert(!qp->used || qp->peer_life == message->life);
	assert(weft_ack_can_repeat(&ack, qp->accepted, IRD));
	establish(qp);
	qp->peer_life = message->life;
	qp->responded = ack.answered;
	qp->next = ack.accepted;
	qp->sent = ack.accepted;
	qp->socket->state = OPEN;
	if (!qp->socket->initiator)
		send_ack(qp);
}

/* Returns false if nothing was waiting. A socket whose peer has gone then ends. */
static bool receive(struct qp *qp, struct socket *socket)
{
	struct message message = socket->queue[socket->tail % QUEUE];

	if (socket->state == CLOSED)
		return false;
	if (socket->tail == socket->head) {
		if (far_end(socket)->state == CLOSED)
			lose(qp, socket);
		return false;
	}
	socket->tail++;
	if (message.kind == HELLO) {
		socket->theirs = message.hello;
		take_hello(qp, socket, message.life);
	} else if (message.kind == ACK) {
		take_ack(qp, &message);
	} else {
		u32 *count = message.kind == REQUEST ? &qp->accepted :
						       &qp->answered;

		assert(socket->state == OPEN && message.life == qp->peer_life);
		assert(message.number == (*count)++);
		qp->used = true;
		send_ack(qp);
	}
	return true;
}

static void transmit(struct qp *qp)
{
	struct message response = { .kind = RESPONSE,
				    .number = qp->responded,
				    .life = qp->life };
	struct message request = { .kind = REQUEST,
				   .number = qp->next,
				   .life = qp->life };

	if (!qp->socket || qp->socket->state != OPEN)
		return;
	if (qp->responded != qp->accepted && send_message(qp->socket, response))
		qp->responded++;
	if (qp->next != qp->posted && qp->next - qp->answered < IRD &&
	    send_message(qp->socket, request)) {
		qp->sent = ++qp->next;
		qp->used = true;
	}
}

/* It knows all but the tokens, and has heard whatever this QP sends in a dial. */
static void try_stranger(const struct qp *qp, u64 guess)
{
	struct weft_hello heard = {},
			  hello = { .features = WEFT_FEATURE_RECONNECT };

	weft_assoc_request(&qp->assoc, &heard, ++next_random);
	hello.peer_token = guess % 3 == 0 ? 0 :
			   guess % 3 == 1 ? heard.peer_token :
					    heard.new_token;
	hello.new_token = guess / 3 % 2;
	assert(weft_assoc_judge(&qp->assoc, &hello) != WEFT_MAY_RESUME);
	if (qp->used)
		assert(!weft_assoc_judge(&qp->assoc, &hello) &&
		       !weft_assoc_reply_fits(&qp->assoc, &hello));
}

static void take_step(u8 choice)
{
	int side = choice & 1;
	struct socket *socket = &sockets[choice >> 5][side];
	struct qp *qp = &qps[side];

	switch (choice >> 1 & 15) {
	case 0:
		if (choice >> 5 == 0)
			reset(qp);
		else
			try_stranger(qp, choice >> 5);
		break;
	case 1:
		lose(qp, socket);
		break;
	case 2 ... 3:
		dial(side);
		break;
	case 4 ... 5:
		qp->posted += qp->posted < 100;
		break;
	case 6 ... 8:
		transmit(qp);
		break;
	case 9 ... 12:
		receive(qp, qp->socket ?: socket);
		break;
	default:
		receive(qp, socket);
	}
}

static bool finished(const struct qp *qp)
{
	return qp->acked == qp->posted && qp->answered == qp->posted;
}

/* A QP that has been used cannot meet a peer that was reset after that. */
static bool can_finish(void)
{
	return (!qps[0].used || qps[0].peer_life == qps[1].life) &&
	       (!qps[1].used || qps[1].peer_life == qps[0].life);
}

/* As in the module, only a QP with work, or with no used association, dials. */
static void heal(void)
{
	for (int round = 0;
	     can_finish() && !(finished(&qps[0]) && finished(&qps[1]));
	     round++) {
		struct qp *qp = &qps[round % 2];

		assert(round < 1000);
		if (!qp->used || !finished(qp))
			dial(round % 2);
		transmit(qp);
		for (int pass = 0; pass < 4; pass++)
			for (int i = 0; i < CONNS; i++)
				while (receive(&qps[pass % 2],
					       &sockets[i][pass % 2]))
					;
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	memset(sockets, 0, sizeof(sockets));
	memset(qps, 0, sizeof(qps));
	next_random = 0;
	reset(&qps[0]);
	reset(&qps[1]);
	for (size_t i = 0; i < size; i++)
		take_step(data[i]);
	heal();
	return 0;
}
