/* Reads the value of --mount. */
#pragma once

#include "proto/model/service.h"

int mount_flag_add(const char *text, struct service_spec *spec, struct error *err);
