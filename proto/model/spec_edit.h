/* Edits that stack files and flags share. */
#pragma once

#include "proto/model/service.h"

/* Exactly these CPUs, as its exclusive ones. "" takes them away. */
int spec_set_cpuset(struct service_spec *spec, const char *list, struct error *err);
/* The secret that pulls log in with. "" takes it away. */
void spec_set_registry_auth(struct service_spec *spec, const char *secret);
