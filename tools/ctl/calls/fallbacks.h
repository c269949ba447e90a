/*
 * The methods that came with release 1.1.0, and what stands in for each when the manager runs 1.0.0. Commands call
 * these, and cannot tell which kind of manager answered.
 */
#pragma once

#include "proto/messages/logs.h"
#include "proto/model/volume.h"
#include "tools/ctl/ctl.h"

/* `on_task` receives a struct log_task for each task that the request adds, perhaps more than once. */
int ctl_read_log_page(struct ctl *ctl, const struct log_page_request *request, void (*on_task)(void *data, void *task),
		      void *data, struct log_page *ret);
/* Gives a JSON array of struct stack_view. */
int ctl_list_stacks(struct ctl *ctl, json_t **ret);
/* Erases a volume's data, and forgets the volume. */
int ctl_remove_volume(struct ctl *ctl, const struct volume_request *request);
