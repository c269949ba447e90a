/* The flags that `service create` and `service update` share. They have Docker's names where Docker has the thing. */
#pragma once

#include "proto/base/options.h"
#include "proto/model/service.h"

extern const struct option_row service_options[];

/* Changes what the flags name, and the command if it has words, and checks the result. */
int service_apply_flags(const struct options *options, string_array command, struct service_definition *service,
			struct error *err);
int spec_apply_list_flags(const struct options *options, struct service_spec *spec, struct error *err);
int option_choice(const struct options *options, const char *name, const struct enum_name *names, int *ret,
		  struct error *err);
