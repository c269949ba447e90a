/* Has the drivers fetch what queued tasks need, and the images that running tasks' successors will need. */
#pragma once

#include "agent/task/runner.h"

/* Takes the order to fetch a successor's image from an assignment. An assignment without one ends the fetch. */
void preparing_take_order(struct local_task *task, struct assignment *assignment);
/* The step function of both. */
uint64_t preparing_step(struct runner *runner);
/* Adds the digests of the images that tasks use or wait for. They are borrowed. */
void preparing_list_images(const struct runner *runner, string_array *used);
