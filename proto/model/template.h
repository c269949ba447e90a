/* Expands Swarm's templates, such as {{.Task.Slot}}. They may name Swarm's fields, a label, or a string literal. */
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
/* Refuses a spec whose templates could expand to too much text. */
int spec_templates_check_size(const char *service, const struct service_spec *spec, struct error *err);
/* Replaces `*text` by its expansion. It may be NULL, and otherwise must have passed `template_check`. */
void template_expand(char **text, const struct template_context *context);
typedef ARRAY(char **) template_array;
/* Returns pointers to every string of the spec that may hold templates. */
template_array spec_templates(const struct service_spec *spec);
