/* From a stack's long forms to networks, and to a container's place on them. */
#pragma once

#include "tools/stack/source.h"

/* A process stays on the host's network, whatever these keys say. */
int judge_process_networking(const struct source *source, struct error *err);
/* With its published ports. */
int read_networking(const struct source *source, struct service_spec *spec, struct error *err);
/* Adds the stack's own networks that the services in `put` are on. */
int read_networks(struct stack *stack, struct services_put *put, struct error *err);
/* Docker's `bridge` is our default network. Any other name stands for itself. */
const char *network_meant_by(const char *name);
