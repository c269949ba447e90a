/* Listings of services, nodes and events: which, and in what order. */
#pragma once

#include "store/state/state.h"

typedef ARRAY(struct service_info *) service_array;

void services_sort(service_array *services);
/* Those named; or else, in the order of their names, all, or all of a stack. */
int select_services(const struct state *state, const string_array *names, const char *stack, service_array *ret,
		    struct error *err);
