/*
 * What the agent keeps in the host's namespace besides its link: the held ports, its nftables table, and forwarding.
 * It puts back what something undoes. The slow work runs in a thread, one job at a time.
 */
#pragma once

#include "agent/base/step.h"
#include "agent/net/layout.h"
#include "agent/net/open_ports.h"

struct host_side {
	uv_loop_t *loop;
	const char *directory;
	struct open_ports ports;
	struct host_job *job;
	bool is_active;  /* the host may have our table or ports */
	bool is_written; /* the host has the table, or `job` is writing it */
	bool is_check_due, is_retry_due;
	uint32_t router_end;
	/* What the kernel had after our last job. */
	uint32_t generation;
	uint64_t digest, forwarding_digest;
	uint64_t retry_ms;
};

/* `directory` is borrowed. `address` is from --advertise, or NULL. */
void host_side_open(struct host_side *host, uv_loop_t *loop, const char *directory, const char *address);
/* Waits for the job, if there is one, and frees our memory. The host keeps what it has. */
void host_side_close(struct host_side *host);
/*
 * The step function of the host's side. `index` is NULL if the node needs no router, and then all is removed. Otherwise
 * the link must exist.
 */
uint64_t host_side_step(struct host_side *host, const struct host_link *host_link, struct port_index *index,
			struct conditions *conditions);
/* Whether the host has all that the last step asked for, or that has failed and is a condition. */
bool host_side_is_settled(const struct host_side *host);
/* Makes the next step retry the ports that are not held, and look for damage. */
void host_side_check(struct host_side *host, struct conditions *conditions);
/* Whether the host still has the link, up and with its address and route. */
bool host_link_is_whole(const struct host_link *host_link);
