/* A connection to journald or a syslog server. Nothing here blocks, and it connects again whenever that is needed. */
#pragma once

#include "agent/base/background.h"
#include "proto/model/logging.h"

struct log_receiver {
	uv_loop_t *loop;
	char *text; /* of its address */
	struct log_address address;
	unsigned users;

	struct background *dialling;
	int dialled_fd; /* the result of `dialling` */
	struct log_socket *socket;
	struct buffer unsent; /* the end of a message, of which a stream took only the start */
	uint64_t blocked_ms;  /* since when it has taken nothing, or 0 */
	bool is_blocked;
	uint64_t retry_ms, pause_ms;
	char *fault;         /* why lines do not get through, or NULL */
	uint64_t working_ms; /* when it first took a message after its fault, or 0 */
};

/* The address must be one that `log_address_parse` accepts. */
struct log_receiver *log_receiver_new(uv_loop_t *loop, const char *address);
/* Returns false, and does nothing, while an attempt to connect has yet to end. */
bool log_receiver_free(struct log_receiver *receiver);
/* The step function. See agent/base/step.h. */
uint64_t log_receiver_step(struct log_receiver *receiver);
/* Whether it may take a message now. If not, it tries to become ready, and the loop is woken when that may be so. */
bool log_receiver_is_ready(struct log_receiver *receiver);
/* Returns whether it took the message. */
bool log_receiver_send(struct log_receiver *receiver, struct bytes message);
