/* A task's host name and domain name, which are written into its /etc/hosts and /etc/hostname. */
#pragma once

#include "proto/model/service.h"

/* Checks what can be known of both before there is a task: the text around templates, and the labels that they name. */
int host_name_check_template(const struct service_definition *service, struct error *err);
int domain_name_check(const char *name, struct error *err);
/* Checks both in a task's spec, whose templates have been expanded. */
int host_names_check(const struct service_spec *spec, struct error *err);
/* Returns the task's host name, with its domain name after it if it has one. */
char *host_name_in_full(const struct service_spec *spec, uint64_t task);
