/* Swarm's templates, such as {{.Task.Slot}}: its fields, a service's labels, and string literals. */
#pragma once

#include "proto/model/node.h"
#include "proto/model/task.h"

struct template_context {
	uint64_t service_id;
	const char *service;
	const label_array *labels;
	const struct node *node;
	uint64_t task_id;
	uint32_t slot;
};

int template_check(const char *text, struct error *err);
int spec_templates_check_size(const char *service, const struct service_spec *spec, struct error *err);
/* Replaces `*text`, which may be NULL, and must have passed the check. */
void template_expand(char **text, const struct template_context *context);
/* Every text of the spec that may hold templates. The pointers are into it. */
typedef ARRAY(char **) template_array;
template_array spec_templates(const struct service_spec *spec);
