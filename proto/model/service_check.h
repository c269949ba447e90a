/*
 * The checks behind `service_definition_check`, for this folder only. `ctl` runs them so that an error can name its
 * place in the file, and a manager runs them again because it cannot trust its caller.
 */
#pragma once

#include "proto/model/service.h"

struct service_check {
	const char *key; /* the stack key that an error is about */
	int (*check)(const struct service_definition *service, struct error *err); /* NULL ends a table */
};

extern const struct service_check placement_checks[];
