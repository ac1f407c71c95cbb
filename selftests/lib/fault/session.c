// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ledger.h"

/* Beyond the statuses with which a failed expectation exits. */
#define FIRST_OUTCOME 10

uint64_t scramble(uint64_t value)
{
	for (int i = 0; i < 3; i++)
		value = (value ^ value >> 29) * 0xd1342543de82ef95ULL + 1;
	return value >> 16;
}

void reach_stage(struct session *session, enum host host, enum stage stage)
{
	if (session->script.die_at[host] != stage)
		return;
	session->gone[host] = true;
	raise(SIGKILL);
}

static enum outcome act(struct session *session, enum host host)
{
	static void (*const ways[])(struct ledger *ledger) = {
		[BY_RDMA_CM] = act_with_rdma_cm,
		[BY_MODIFY_QP] = act_with_modify_qp,
	};
	struct ledger ledger = { .session = session, .host = host };

	ways[session->script.way](&ledger);
	if (ledger.qp)
		ledger_settle(&ledger);
	return ledger_finished(&ledger) ? FINISHED : BROKEN;
}

static pid_t start_actor(struct session *session, enum host host)
{
	pid_t pid = fork_tied();
	enum outcome outcome;

	if (pid)
		return pid;
	host_enter(host);
	outcome = act(session, host);
	session->gone[host] = true;
	_exit(FIRST_OUTCOME + outcome);
}

struct session *session_start(struct script script)
{
	struct session *session = mmap(NULL, sizeof(*session),
				       PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	expect(session != MAP_FAILED);
	session->script = script;
	session->pids[HOST_B] = start_actor(session, HOST_B);
	session->pids[HOST_A] = start_actor(session, HOST_A);
	return session;
}

void session_advance(struct session *session, unsigned int rounds)
{
	for (enum host host = HOST_A; host <= HOST_B; host++) {
		unsigned int goal = session->rounds_done[host] + rounds;

		while (session->rounds_done[host] < goal) {
			expect(!session->gone[host]);
			usleep(10000);
		}
	}
}

void session_kill(struct session *session, enum host host)
{
	expect_ok(kill(session->pids[host], SIGKILL));
	session->gone[host] = true;
}

static enum outcome reap_actor(const struct session *session, enum host host)
{
	int status;

	expect_eq(waitpid(session->pids[host], &status, 0),
		  session->pids[host]);
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL &&
	    session->gone[host])
		return KILLED;
	if (!WIFEXITED(status) || WEXITSTATUS(status) < FIRST_OUTCOME)
		fail("end %c of session %#jx failed with status %#x",
		     'a' + host, (uintmax_t)session->script.seed, status);
	return WEXITSTATUS(status) - FIRST_OUTCOME;
}

enum outcome session_end(struct session *session)
{
	enum outcome client, server;

	session->ending = true;
	client = reap_actor(session, HOST_A);
	server = reap_actor(session, HOST_B);
	munmap(session, sizeof(*session));
	return client > server ? client : server;
}

void expect_healthy(void)
{
	struct script script = { .way = way_to_connect(), .rounds = 3 };

	expect_eq(session_end(session_start(script)), FINISHED);
}
