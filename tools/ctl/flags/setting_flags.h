/* The flags that the spec's field tables describe (proto/model/setting.h). */
#pragma once

#include "proto/model/service.h"

typedef ARRAY(struct option_row) option_row_array;

/* Appends the flags that `service create` and `update` share, and those that only `update` has. */
void setting_flags_list(option_row_array *shared, option_row_array *of_update);
/* Sets what the flags name. The last value of a flag wins; a list is replaced whole, and `none` empties it. */
int setting_flags_apply(const struct options *options, struct service_spec *spec, struct error *err);
