/* The scheduler's working copy of the cluster: the state, plus what this round has placed so far. */
#pragma once

#include "proto/model/constraint.h"
#include "store/state/state.h"

#define NO_DOMAIN (-1)

/* A node, by its dense index. */
struct site {
	size_t index;
	const struct node_info *info;
	const struct node *node;
	const struct usage *usage; /* the node's own, or `planned` once something is booked */
	struct usage planned;
};
typedef ARRAY(struct site *) site_array;

/* The nodes grouped by the value of one label. */
struct domains {
	const char *by;
	int *of_site; /* a dense domain index, or NO_DOMAIN */
	ARRAY(const char *) names;
	UT_hash_handle hh;
};

struct round {
	const struct state *state;
	uint64_t wall_ms;
	ARRAY(struct site) sites; /* in the order that the nodes joined */
	struct domains *domains;
};

/* Identical tasks, placed one after another. */
struct batch {
	struct round *round;
	const struct service *service;
	uint32_t version;
	const struct service_spec *spec;
	constraint_array constraints;
};

struct round round_begin(const struct state *state, uint64_t wall_ms);
void round_end(struct round *round);
const struct domains *round_domains(struct round *round, const char *by);
void site_book(struct site *site, const struct task *task, const struct service_spec *spec);
