/* Which services form a gang, and how far its members have come. It follows from the records alone. */
#pragma once

#include "store/state/references.h"

/* A gang at one moment. Each slot from 1 to a service's replicas is a member, and counts under one figure. */
struct gang_survey {
	service_list services; /* by name, which is the order of the ranks */
	const struct gang *terms;
	const char *name;
	uint32_t size;
	uint32_t bound;   /* meant to run, on a node that is not down */
	uint32_t pending; /* of the current version */
	uint32_t done;    /* completed for good */
	uint32_t absent;  /* with no task that is meant to run */
	task_array ended; /* the others: they ended by themselves, and may yet be restarted */
	uint32_t needed;  /* how many must be bound for any to run */
	uint32_t stopping;
	const struct task_info *placed;       /* any active task that has a node, even one that is down; or NULL */
	const struct task_info *leader;       /* the bound member with the lowest rank, or NULL */
	const struct service_info *held_back; /* one that has no tasks until its dependencies are met, or NULL */
	bool is_outdated;                     /* its placed tasks were started for other ranks, or another gang */
};

/* Returns the text that the services of one gang share, or NULL if the spec names no gang. */
char *gang_key_of(const char *stack, const char *service, const struct service_spec *spec);
/* Call it when a service has a new version, or has been removed. */
void gangs_follow_service(struct state *state, struct service_info *service);

/* The service must have a `gang_key`. This walks all the gang's tasks. */
void gang_survey(const struct state *state, const struct service_info *service, struct gang_survey *ret);
void gang_survey_clear(struct gang_survey *gang);
/* Whether enough members are bound. Its other members are then placed one by one. */
bool gang_is_running(const struct gang_survey *gang);
/* Whether it has tasks on nodes, and must not: they are all to be stopped. */
bool gang_is_broken(const struct gang_survey *gang);
/* As gang_check(). A rollback or a removal is never refused, and can leave a gang that fails it. */
int gang_survey_check(const struct gang_survey *gang, struct error *err);
/* Returns the value of the node's `within` label, or NULL if it has none. Without `within` it is "" for every node. */
const char *gang_domain_of(const struct gang *terms, const struct node *node);
/* Returns the domain that the bound members are in, or NULL. */
const char *gang_domain(const struct gang_survey *gang);

/* Whether the task has completed, and its slot is to get no other. */
bool gang_member_is_done(const struct task_info *task);
bool services_share_gang(const struct service_info *a, const struct service_info *b);
/* Appends the active tasks that the gang has on nodes. */
void gang_placed_tasks(const struct state *state, const struct service_info *service, task_array *ret);
/* Appends the gang's pending members, service by service. */
void gang_pending_tasks(const struct gang_survey *gang, task_array *ret);
/* Returns the first network that has too few free addresses for all these tasks, or NULL. */
const char *gang_lacking_network(const struct state *state, const task_array *tasks);

/* Records the ranks in the services, for the members that have just been bound. */
void gang_assign_ranks(const struct gang_survey *gang);
/* Whether the task is a member that has been given a rank. It must not have ended. */
bool task_has_rank(const struct task_info *task);
uint32_t task_rank(const struct task_info *task);
/* The gang's name as its members know it, which has no stack before it. */
const char *gang_short_name(const struct service_info *service);
/* GANG-RANK, by which its gang finds it. */
char *task_rank_name(const struct task_info *task);
