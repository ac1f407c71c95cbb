// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Several lanes run one session after another, while faults are thrown at them.
 * The seed decides each lane's sessions and the order of the faults.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/fault/inject.h"
#include "lib/fault/session.h"

#define LANES 3
#define PEER_TIMEOUT_S 6
#define PICK(array) ((array)[roll(ARRAY_SIZE(array))])

static volatile struct {
	bool paused, over;
	struct lane {
		bool resting;
		unsigned long outcomes[KILLED + 1], rounds;
	} lanes[LANES];
} *board;

static uint64_t dice;

static unsigned int roll(unsigned int sides)
{
	return scramble(dice++) % sides;
}

static void interfere(struct session *session)
{
	enum host host = roll(2);

	usleep(roll(1500) * 1000);
	if (roll(2)) {
		session_kill(session, host);
		return;
	}
	expect_ok(kill(session->pids[host], SIGSTOP));
	usleep(roll(3000) * 1000);
	expect_ok(kill(session->pids[host], SIGCONT));
}

static void run_session(volatile struct lane *lane)
{
	struct script script = { .seed = scramble(dice),
				 .way = roll(3) ? BY_RDMA_CM : BY_MODIFY_QP,
				 .impatient = true,
				 .rounds = 1 + roll(roll(4) ? 5 : 200) };
	struct session *session;
	enum outcome outcome;

	if (!roll(5))
		script.die_at[roll(2)] = ADDRESSED + roll(STAGES - ADDRESSED);
	session = session_start(script);
	if (!roll(5))
		interfere(session);
	outcome = session_end(session);
	lane->outcomes[outcome]++;
	lane->rounds += outcome == FINISHED ? 2 * script.rounds : 0;
}

static void start_lane(int number)
{
	volatile struct lane *lane = &board->lanes[number];

	if (fork_tied())
		return;
	dice += (number + 1ULL) << 32;
	while (!board->over) {
		lane->resting = false;
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
		lane->resting = board->paused;
		if (lane->resting)
			usleep(100000);
		else
			run_session(lane);
	}
	_exit(0);
}

static void set(enum host host, const char *name, const char *value)
{
	host_run(host, "echo %s >/sys/class/infiniband/%s/weft/%s", value,
		 host_link(host), name);
}

static void add_impatient_link(enum host host)
{
	link_add(host);
	set(host, "peer_timeout_ms", QUOTE_VALUE(PEER_TIMEOUT_S) "000");
}

static void change_setting(enum host host)
{
	static const char *const settings[][2] = {
		{ "crc", "on" },	 { "crc", "off" },
		{ "markers", "on" },	 { "markers", "off" },
		{ "frames", "mss" },	 { "frames", "auto" },
		{ "extensions", "off" }, { "extensions", "on" },
		{ "mpa_revision", "1" }, { "mpa_revision", "2" },
		{ "rtr", "send" },	 { "rtr", "write" },
		{ "rtr", "read" },	 { "rtr", "none" },
	};
	const char *const *setting = PICK(settings);

	set(host, setting[0], setting[1]);
}

static void impair(enum host host)
{
	static const char *const impairments[] = {
		"loss 5%",
		"delay 30ms 20ms",
		"delay 5ms reorder 30% duplicate 5%",
		"corrupt 5%",
		"loss 100%",
	};

	host_run(host,
		 "tc qdisc add dev %s root netem %s && sleep %u && tc qdisc delete dev %s root",
		 host_netdev(host), PICK(impairments),
		 1 + roll(PEER_TIMEOUT_S + 3), host_netdev(host));
}

static void flap(enum host host)
{
	unsigned int mtu = roll(2) ? 1500 : 9000;

	host_run(host, "exec ip link set %s down mtu %u", host_netdev(host),
		 mtu);
	host_run(!host, "exec ip link set %s mtu %u", host_netdev(!host), mtu);
	host_run(host, "exec ip link set %s up", host_netdev(host));
}

static void replace_link(enum host host)
{
	link_delete(host);
	add_impatient_link(host);
}

static void add_links(void)
{
	add_impatient_link(HOST_A);
	add_impatient_link(HOST_B);
}

static void replace_netdevs(enum host host)
{
	host_run(host, "exec ip link delete %s", host_netdev(host));
	host_run(host,
		 "while [ -e /sys/class/infiniband/$link_a -o -e /sys/class/infiniband/$link_b ]; do sleep 0.2; done");
	host_run(HOST_A,
		 "ip link add $dev_a index 101 up type veth peer name $dev_b index 102 netns $ns_b && ip address add $ip_a/24 dev $dev_a");
	host_run(HOST_B,
		 "ip link set $dev_b up && ip address add $ip_b/24 dev $dev_b");
	add_links();
}

static void starve(enum host host)
{
	if (!inject_possible("failslab"))
		return;
	inject_aim("failslab");
	inject_set("failslab", "times", 1000);
	inject_set("failslab", "probability", 1 + host);
	sleep(3);
	inject_set("failslab", "probability", 0);
}

static void reload(enum host host)
{
	board->paused = true;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (int i = 0; i < LANES; i++) {
		while (!board->lanes[i].resting) {
			expect(waitpid(-1, NULL, WNOHANG) == 0);
			usleep(100000);
		}
	}
	host_run(host, "exec rmmod weft");
	add_links();
	board->paused = false;
}

static void (*const faults[])(enum host host) = {
	change_setting,	 change_setting, change_setting, change_setting,
	change_setting,	 change_setting, impair,	 impair,
	impair,		 flap,		 replace_link,	 replace_link,
	replace_netdevs, starve,	 starve,	 reload,
};

static void add_up(unsigned int thrown)
{
	struct lane sum = {};

	for (int i = 0; i < LANES; i++) {
		for (enum outcome outcome = FINISHED; outcome <= KILLED;
		     outcome++)
			sum.outcomes[outcome] +=
				board->lanes[i].outcomes[outcome];
		sum.rounds += board->lanes[i].rounds;
	}
	note("%u faults; sessions: %lu finished, in %lu rounds, %lu broken, %lu killed",
	     thrown, sum.outcomes[FINISHED], sum.rounds, sum.outcomes[BROKEN],
	     sum.outcomes[KILLED]);
	for (enum outcome outcome = FINISHED; outcome <= KILLED; outcome++)
		expect(sum.outcomes[outcome] > 0);
}

static void test_soak(void)
{
	int seconds = atoi(expect_ptr(getenv("WEFT_SOAK_SECONDS")));
	int64_t end = now_ms() + seconds * 1000LL;
	unsigned int thrown = 0;
	int status;

	allow_seconds(seconds + 300);
	dice = scramble(atoll(expect_ptr(getenv("WEFT_SEED"))));
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	expect(board != MAP_FAILED);
	for (int i = 0; i < LANES; i++)
		start_lane(i);
	for (; now_ms() < end; thrown++) {
		unsigned int fault = roll(ARRAY_SIZE(faults));

		doing("fault %u, of kind %u", thrown, fault);
		usleep(roll(3000) * 1000);
		faults[fault](roll(2));
		expect(waitpid(-1, NULL, WNOHANG) == 0);
	}
	board->over = true;
	while (wait(&status) > 0)
		expect_eq(status, 0);
	add_up(thrown);
	expect_healthy();
}

static const struct test_case cases[] = {
	{ "soak", test_soak, 0 },
};

int main(int argc, char **argv)
{
	return verbs_main(cases, ARRAY_SIZE(cases), argc, argv);
}
