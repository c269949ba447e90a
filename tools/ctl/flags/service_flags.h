/* Applies the flags of `service create` and `service update` to a service definition. */
#pragma once

#include "proto/base/options.h"
#include "proto/model/service.h"

/*
 * Changes what the flags name, replaces the command unless `command` is empty, and checks the result. The spec's
 * labels are made anew from the definition's label sets.
 */
int service_apply_flags(const struct options *options, string_array command, struct service_definition *service,
			struct error *err);
int spec_apply_list_flags(const struct options *options, struct service_spec *spec, struct error *err);
