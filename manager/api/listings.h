/* Selects and orders the services and tasks that a query asks for. `team` is as api_team gives it. */
#pragma once

#include "proto/messages/views.h"
#include "store/state/references.h"
#include "store/state/state.h"

typedef ARRAY(struct task_info *) task_info_array;

void services_sort(service_list *services);
/* Selects the named services. With no names it selects those of `stack`, or all if that is NULL, sorted by name. */
int select_services(const struct state *state, const struct team *team, const string_array *names, const char *stack,
		    service_list *ret, struct error *err);

enum { MOST_SELECTED_TASKS = 100000 };
/* Selects tasks as a listing does, and in its order. It stops after one more than MOST_SELECTED_TASKS. */
int select_tasks(const struct state *state, const struct team *team, const struct query *query, task_info_array *ret,
		 struct error *err);
