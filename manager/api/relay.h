/* Passes a request to a node's agent, through whichever manager has its session. */
#pragma once

#include "manager/server.h"

/* Everything in it is borrowed. */
struct relay_answer {
	int code; /* 0; -EIO if the agent failed or is too old; or -ENOENT if it could not be reached */
	const char *message;
	const void *reply;
	bool may_have_arrived; /* false only if the agent certainly never saw the request */
};

struct relay {
	enum method method;
	const void *body;
	bool was_relayed; /* another manager passed it to us, so it goes to no third */
	/* Called once, and perhaps before the function that sent the request returns. */
	void (*on_answer)(void *data, const struct relay_answer *answer);
	void *data;
};

void relay_to_node(struct manager *manager, const struct node_info *node, const struct relay *relay);
/* The same for the node of a task. It fails at once if the task is gone or its node is down. */
void relay_to_task(struct manager *manager, uint64_t task, const struct relay *relay);
/* An `on_answer` that ends the call in `data` with the answer. */
void relay_end_call(void *call, const struct relay_answer *answer);
