// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An MPA handshake from user space, to see what a listener speaks. */
#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "ctl.h"
#include "proto/start.h"

struct probe {
	const char *host;
	char port[8];
	unsigned int timeout;
	u8 bytes[WEFT_START_MAX_RECEIVED];
	struct weft_start reply;
};

static _Noreturn void give_up(const struct probe *probe, const char *cause)
{
	errx(EXIT_FAILURE, "%s port %s: %s", probe->host, probe->port, cause);
}

static int dial(const struct probe *probe)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *all;
	struct timeval limit = { .tv_sec = probe->timeout };
	int error = getaddrinfo(probe->host, probe->port, &hints, &all),
	    fd = -1;

	if (error)
		give_up(probe, gai_strerror(error));
	for (const struct addrinfo *each = all; each && fd < 0;
	     each = each->ai_next) {
		fd = socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
		if (fd >= 0 &&
		    !setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit,
				sizeof(limit)) &&
		    !setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit,
				sizeof(limit)) &&
		    !connect(fd, each->ai_addr, each->ai_addrlen))
			break;
		error = errno;
		if (fd >= 0)
			close(fd);
		fd = -1;
	}
	freeaddrinfo(all);
	if (fd < 0)
		give_up(probe,
			strerror(error == EINPROGRESS ? ETIMEDOUT : error));
	return fd;
}

/* Returns false if the peer hangs up without a word. */
static bool hear_reply(struct probe *probe, int fd)
{
	static const char *const causes[] = {
		[WEFT_START_BAD_KEY] = "it answers, but not in MPA",
		[WEFT_START_BAD_REVISION] =
			"its reply has an unknown MPA revision",
		[WEFT_START_BAD_LENGTH] =
			"its reply has a bad private data length",
	};
	enum weft_start_verdict verdict = WEFT_START_PARTIAL;
	u32 length = 0;

	while (verdict == WEFT_START_PARTIAL) {
		ssize_t got = recv(fd, probe->bytes + length,
				   weft_start_missing(probe->bytes, length), 0);

		if (got < 0 && errno == EAGAIN)
			give_up(probe, "TCP connects, but no MPA reply comes");
		if (got <= 0 && length)
			give_up(probe, "it hung up within its reply");
		if (got <= 0)
			return false;
		length += got;
		verdict = weft_start_decode(&probe->reply, true, probe->bytes,
					    length);
	}
	if (verdict != WEFT_START_WHOLE)
		give_up(probe, causes[verdict]);
	return true;
}

/* It asks for no CRC, so that a CRC in the reply is the peer's own wish. */
static bool shake_hands(struct probe *probe, u8 revision)
{
	struct weft_mpa_wanted wanted = {
		.revision = revision,
		.rtr = WEFT_RTR_READ | WEFT_RTR_WRITE | WEFT_RTR_SEND,
		.ird = WEFT_MAX_READS,
		.ord = WEFT_MAX_READS,
	};
	struct weft_start request;
	int fd = dial(probe);
	bool answered;

	weft_start_request(&wanted, &request);
	weft_start_encode(&request, probe->bytes);
	answered = send(fd, probe->bytes, weft_start_length(&request),
			MSG_NOSIGNAL) > 0 &&
		   hear_reply(probe, fd);
	close(fd);
	return answered;
}

static void put_depth(const char *key, u16 depth)
{
	if (depth != WEFT_DEPTH_UNTOLD)
		put_number(key, depth);
}

static void report(const struct weft_start *reply)
{
	static const char *const rtr[] = {
		"none", "send",	     "write",	   "write,send",
		"read", "read,send", "read,write", "read,write,send",
	};
	char data[2 * WEFT_START_MAX_RECEIVED + 1];

	list_begin();
	record_begin();
	put_text("answer", reply->reject ? "rejected" : "accepted");
	put_number("mpa_revision", reply->revision);
	put_text("crc", reply->crc ? "on" : "off");
	put_text("markers", reply->markers ? "on" : "off");
	if (reply->enhanced) {
		put_text("rtr", rtr[reply->rtr]);
		put_depth("ird", reply->ird);
		put_depth("ord", reply->ord);
	}
	for (size_t i = 0; i < reply->data_length; i++)
		snprintf(data + 2 * i, 3, "%02x", reply->data[i]);
	if (reply->data_length)
		put_text("private_data", data);
	record_end();
	list_end();
}

int cmd_probe(char **args)
{
	struct probe probe = { .host = take_word(&args, "HOST"),
			       .timeout = 15 };

	snprintf(probe.port, sizeof(probe.port), "%hu",
		 (unsigned short)take_number(&args, "PORT", UINT16_MAX));
	if (take_keyword(&args, "timeout"))
		probe.timeout = take_number(&args, "SECONDS", 3600);
	take_nothing(args);

	/* RFC 6581 section 10: a revision 1 peer hangs up on revision 2. */
	if (!shake_hands(&probe, 2) && !shake_hands(&probe, 1))
		give_up(&probe, "it hangs up on MPA revisions 2 and 1 alike");
	report(&probe.reply);
	return EXIT_SUCCESS;
}
