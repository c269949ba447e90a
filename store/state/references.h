/* Which services refer to what. It follows from the service records alone. */
#pragma once

#include "store/state/state.h"

enum reference_kind {
	/* By name, from the current spec of a service that has not been removed. */
	REFERS_TO_SECRET = DOCUMENT_SECRET,
	REFERS_TO_CONFIG = DOCUMENT_CONFIG,
	REFERS_TO_NETWORK,
	REFERS_TO_STACK,
	/* From any version of any service. */
	REFERS_TO_VOLUME,      /* by the mount's source */
	REFERS_TO_DOCUMENT_ID, /* by id_text() */
};

/* The services, oldest first. Each link's item is a struct service_info. */
const struct name_link *references_to(const struct state *state, enum reference_kind kind, const char *name);
/* The oldest of them, or NULL. */
struct service_info *references_first(const struct state *state, enum reference_kind kind, const char *name);
/* A copy, for a caller that changes the services as it goes. */
typedef ARRAY(struct service_info *) service_list;
void references_collect(const struct state *state, enum reference_kind kind, const char *name, service_list *list);
/* Sorts oldest first, and drops repeats. */
void service_list_make_set(service_list *list);

/* Call it when a service has gained or lost a version, or has been removed. */
void references_update(struct state *state, struct service_info *service);
/* Call it before a service's record is deleted. */
void references_drop(struct state *state, struct service_info *service);
