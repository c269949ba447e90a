/* The option tables of `service create` and `service update`. Flags have Docker's names where Docker has the thing. */
#pragma once

#include "proto/base/options.h"

/* The options that both commands take, and those that only `update` takes. They are empty until they are filled. */
extern struct option_row service_options[], service_update_options[];
void service_options_fill(void);
