/* --log-driver and --log-opt of `service create` and `update`. */
#pragma once

#include "proto/model/service.h"

int logging_flags_apply(const struct options *options, struct service_spec *spec, struct error *err);
