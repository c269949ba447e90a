/* Gives scripts to `nft` off the event loop, and purges connection tracking once they are in the kernel. */
#pragma once

#include "agent/net/netfilter.h"
#include "agent/net/rules.h"

/* Zeroed, it is idle. */
struct rule_writer {
	struct nft_job nft;
	bool is_whole;       /* the last scripts replace the table, so they assume nothing about it */
	uint32_t generation; /* of the router's rules, as we left them */
	bool has_seen_other_writer;
	id_array dropped, dropped_for_udp; /* addresses whose flows are purged once a script has succeeded */
	uint64_t udp_targets_whole_ms;     /* until then the set lacks flows that are older than the table */
	struct conntrack_job conntrack;
};

/* Takes what is in `scripts`. The writer must be idle, and stays so if they are empty. */
void rule_writer_start(struct rule_writer *writer, uv_loop_t *loop, int router, struct scripts *scripts, bool is_whole);
/* Returns -EINPROGRESS while `nft` runs, then its result once, and then 0. */
int rule_writer_step(struct rule_writer *writer, uv_loop_t *loop, int router, struct error *err);
bool rule_writer_is_idle(const struct rule_writer *writer);
/* Whether someone else has changed the router's rules since they were last written whole. */
bool rule_writer_was_overruled(const struct rule_writer *writer, int router);
/* Waits for what is under way. The writer can be used again. */
void rule_writer_close(struct rule_writer *writer);
