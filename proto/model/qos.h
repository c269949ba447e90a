/*
 * QoS classes and core-scheduling cookies: what services ask for, what the cluster allows, and the result for a task.
 */
#pragma once

#include "proto/schema/schema.h"

enum qos_class { QOS_LATENCY_SENSITIVE, QOS_BEST_EFFORT, QOS_SYSTEM };
enum cookie_policy { COOKIE_GROUP, COOKIE_EXCLUSIVE, COOKIE_NONE };
enum cookie_support { COOKIES_UNSUPPORTED, COOKIES_SUPPORTED, COOKIES_NOT_NEEDED };
/* In these two enums, zero means the class's default, or in an update that the setting is unchanged. */
enum cookie_reach { REACH_OFF = 1, REACH_ASKED, REACH_ALL };
enum toggle { TOGGLE_OFF = 1, TOGGLE_ON };
extern const struct enum_name qos_class_names[], cookie_policy_names[], cookie_support_names[], cookie_reach_names[],
	toggle_names[];

struct core_sched {
	char *group; /* NULL means the service's name */
	int policy;
	bool required;
};

struct class_settings {
	int cookies;
	int expeller;
	int idle;
};

struct qos_settings {
	struct class_settings latency_sensitive, best_effort;
};

/* The tasks that share a cookie on a node. Expellers and other tasks of the same name are different groups. */
struct cookie_group {
	char *name; /* NULL if there is none */
	bool expeller;
};

/* What an agent must apply to one task. Unlike the rest of a task, it can change while the task runs. */
struct effective_qos {
	struct cookie_group group;
	bool required;
	bool stays_at_zero; /* it must have no cookie; otherwise a task without a group may make its own */
	bool idle;
};

/* The cookie that a task really has, as its agent reports it. */
struct cookie_status {
	struct cookie_group group;
	uint64_t cookie;
	char *unprotected; /* why it has none, though it needs one */
};

extern const struct schema core_sched_schema, class_settings_schema, qos_settings_schema, effective_qos_schema,
	cookie_status_schema;

/* Returns a class's settings, with the defaults filled in. */
struct class_settings qos_class_settings(const struct qos_settings *settings, int class);
void qos_settings_update(struct qos_settings *settings, const struct qos_settings *changes);
/* Whether a task may run only with a cookie. `asked` is its service's core_sched block, and may be NULL. */
bool qos_requires_cookie(const struct qos_settings *settings, int class, const struct core_sched *asked);
void effective_qos_make(const struct qos_settings *settings, int class, const struct core_sched *asked,
			const char *service, uint64_t task, struct effective_qos *ret);
bool cookie_groups_equal(const struct cookie_group *a, const struct cookie_group *b);

#define NO_COOKIE_SUPPORT "its node's kernel has no core scheduling"
