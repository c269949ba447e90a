#include "proto/model/qos.h"

#include "proto/base/id.h"
#include "proto/base/text.h"

const struct enum_name qos_class_names[] = { { QOS_LATENCY_SENSITIVE, "latency-sensitive" },
					     { QOS_BEST_EFFORT, "best-effort" },
					     { QOS_SYSTEM, "system" },
					     { 0 } };
const struct enum_name cookie_policy_names[] = {
	{ COOKIE_GROUP, "group" }, { COOKIE_EXCLUSIVE, "exclusive" }, { COOKIE_NONE, "none" }, { 0 }
};
const struct enum_name cookie_support_names[] = {
	{ COOKIES_UNSUPPORTED, "no" }, { COOKIES_SUPPORTED, "yes" }, { COOKIES_NOT_NEEDED, "not-needed" }, { 0 }
};
/* The first row of these two tables is only for output. Users choose among the others. */
const struct enum_name cookie_reach_names[] = {
	{ 0, "default" }, { REACH_OFF, "off" }, { REACH_ASKED, "asked" }, { REACH_ALL, "all" }, { 0 }
};
const struct enum_name toggle_names[] = { { 0, "default" }, { TOGGLE_OFF, "off" }, { TOGGLE_ON, "on" }, { 0 } };

static const struct field core_sched_fields[] = {
	FIELD(core_sched, 1, group, KIND_STRING, .optional = true),
	FIELD(core_sched, 2, policy, KIND_ENUM, .names = cookie_policy_names),
	FIELD(core_sched, 3, required, KIND_BOOL),
};
const struct schema core_sched_schema = SCHEMA(core_sched, core_sched_fields);

static const struct field class_settings_fields[] = {
	FIELD(class_settings, 1, cookies, KIND_ENUM, .names = cookie_reach_names),
	FIELD(class_settings, 2, expeller, KIND_ENUM, .names = toggle_names),
	FIELD(class_settings, 3, idle, KIND_ENUM, .names = toggle_names),
};
const struct schema class_settings_schema = SCHEMA(class_settings, class_settings_fields);

static const struct field qos_settings_fields[] = {
	FIELD_AS(qos_settings, 1, latency_sensitive, "latency-sensitive", KIND_STRUCT,
		 .schema = &class_settings_schema),
	FIELD_AS(qos_settings, 2, best_effort, "best-effort", KIND_STRUCT, .schema = &class_settings_schema),
};
const struct schema qos_settings_schema = SCHEMA(qos_settings, qos_settings_fields);

#define GROUP_FIELDS(type)                                                                                             \
	FIELD_AS(type, 1, group.name, "group", KIND_STRING, .optional = true),                                         \
		FIELD_AS(type, 2, group.expeller, "expeller", KIND_BOOL)

static const struct field effective_qos_fields[] = {
	GROUP_FIELDS(effective_qos),
	FIELD(effective_qos, 3, required, KIND_BOOL),
	FIELD(effective_qos, 4, stays_at_zero, KIND_BOOL),
	FIELD(effective_qos, 5, idle, KIND_BOOL),
};
const struct schema effective_qos_schema = SCHEMA(effective_qos, effective_qos_fields);

static const struct field cookie_status_fields[] = {
	GROUP_FIELDS(cookie_status),
	FIELD(cookie_status, 3, cookie, KIND_U64, .optional = true),
	FIELD(cookie_status, 4, unprotected, KIND_STRING, .optional = true),
};
const struct schema cookie_status_schema = SCHEMA(cookie_status, cookie_status_fields);

static struct class_settings overlay(struct class_settings below, const struct class_settings *above)
{
	return (struct class_settings){ above->cookies ?: below.cookies, above->expeller ?: below.expeller,
					above->idle ?: below.idle };
}

struct class_settings qos_class_settings(const struct qos_settings *settings, int class)
{
	if (class == QOS_SYSTEM)
		return (struct class_settings){ REACH_OFF, TOGGLE_OFF, TOGGLE_OFF };
	if (class == QOS_BEST_EFFORT)
		return overlay((struct class_settings){ REACH_ASKED, TOGGLE_OFF, TOGGLE_OFF }, &settings->best_effort);
	return overlay((struct class_settings){ REACH_ASKED, TOGGLE_ON, TOGGLE_OFF }, &settings->latency_sensitive);
}

void qos_settings_update(struct qos_settings *settings, const struct qos_settings *changes)
{
	*settings = (struct qos_settings){
		overlay(qos_class_settings(settings, QOS_LATENCY_SENSITIVE), &changes->latency_sensitive),
		overlay(qos_class_settings(settings, QOS_BEST_EFFORT), &changes->best_effort),
	};
}

/* Returns the core_sched block that applies, given what the cluster allows for the class, or NULL. */
static const struct core_sched *granted(const struct qos_settings *settings, int class, const struct core_sched *asked)
{
	static const struct core_sched usual = { .required = true };
	int reach = qos_class_settings(settings, class).cookies;
	return reach == REACH_OFF ? NULL : !asked && reach == REACH_ALL ? &usual : asked;
}

bool qos_requires_cookie(const struct qos_settings *settings, int class, const struct core_sched *asked)
{
	const struct core_sched *block = granted(settings, class, asked);
	return block && block->required && block->policy != COOKIE_NONE;
}

void effective_qos_make(const struct qos_settings *settings, int class, const struct core_sched *asked,
			const char *service, uint64_t task, struct effective_qos *ret)
{
	struct class_settings of_class = qos_class_settings(settings, class);
	const struct core_sched *block = granted(settings, class, asked);
	*ret = (struct effective_qos){ .required = qos_requires_cookie(settings, class, asked),
				       .stays_at_zero = block && block->policy == COOKIE_NONE,
				       .idle = of_class.idle == TOGGLE_ON };
	/* This name cannot clash with a user's, since those never contain a ':'. */
	if (block && block->policy == COOKIE_EXCLUSIVE)
		ret->group.name = xasprintf("task:%s", id_text(task).text);
	else if (block && block->policy == COOKIE_GROUP)
		ret->group = (struct cookie_group){ xstrdup(text_or(block->group, service)),
						    of_class.expeller == TOGGLE_ON };
}

bool cookie_groups_equal(const struct cookie_group *a, const struct cookie_group *b)
{
	return a->expeller == b->expeller && text_equal(a->name, b->name);
}
