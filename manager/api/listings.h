/* Listings of services, nodes and events: which, and in what order. */
#pragma once

#include "proto/messages/views.h"
#include "store/state/state.h"

typedef ARRAY(struct service_info *) service_array;
typedef ARRAY(struct task_info *) task_info_array;

void services_sort(service_array *services);
/* Those named; or else, in the order of their names, all, or all of a stack. */
int select_services(const struct state *state, const string_array *names, const char *stack, service_array *ret,
		    struct error *err);

enum { MOST_SELECTED_TASKS = 100000 };
/* Selects tasks as a listing does, and in its order. It stops after one more than MOST_SELECTED_TASKS. */
int select_tasks(const struct state *state, const struct query *query, task_info_array *ret, struct error *err);
