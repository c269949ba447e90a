/* The keys for running a service day to day: health checks, updates, jobs, dependencies, secrets and configs. */
#pragma once

#include "tools/stack/source.h"

void read_operations(const struct source *source, struct service_spec *spec);
/* The contents of the stack's own secrets and configs. */
int read_documents(const struct stack *stack, document_array *ret, struct error *err);
