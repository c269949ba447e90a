/* The kernel's firewall. Rules are written by running `nft`, and the frequent questions go over netlink. */
#pragma once

#include "agent/base/background.h"

/* The time that `nft` gets for a short script. Tests raise it, since they must pass on a starved machine. */
extern int nft_timeout_ms;

/* Runs the script as one transaction, and blocks until `nft` exits or is killed for taking too long. */
int nft_run(int namespace, const char *script, struct error *err);
bool nft_has_table(int namespace, const char *name);
/* Returns a number that grows by one with each transaction in the namespace, whoever makes it, or 0 on failure. */
uint32_t nft_generation(int namespace);

/* One run of `nft` at a time, off the event loop. Zeroed, it is idle. */
struct nft_job {
	struct background *background;
	int namespace;
	char *script;
	/* The namespace's generation before and after the last run. */
	uint32_t generation_before, generation_after;
};

/* Takes ownership of `script`. The job must be idle. The namespace's descriptor may be closed afterwards. */
void nft_job_start(struct nft_job *job, uv_loop_t *loop, int namespace, char *script);
bool nft_job_is_idle(const struct nft_job *job);
/* Returns -EINPROGRESS while `nft` runs. After that it returns the result, once, and the job is idle. */
int nft_job_finish(struct nft_job *job, struct error *err);
/* Waits for a run that is under way, and discards its result. */
void nft_job_close(struct nft_job *job);

/* Deletes the flows to addresses that have gone, off the event loop, one walk at a time. Zeroed, it is idle. */
struct conntrack_job {
	id_array waiting;         /* the caller adds addresses here */
	id_array waiting_for_udp; /* or here, and then they cause a walk only if they are among the UDP_TARGETS */
	struct background *background;
	int namespace;
	id_array addresses, addresses_for_udp;
};

/* Collects a walk that has ended, and starts one if addresses are waiting. */
void conntrack_job_step(struct conntrack_job *job, uv_loop_t *loop, int namespace);
/* Waits for a walk that is under way, and discards the addresses that are waiting. */
void conntrack_job_close(struct conntrack_job *job);
