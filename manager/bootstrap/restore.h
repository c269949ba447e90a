/* Beginning a new epoch with one manager: from a backup, or from a survivor's log. */
#pragma once

#include "manager/bootstrap/options.h"
#include "proto/wire/identity.h"

/* Completes a draft identity, which has its name and address, and makes its log. */
int restore_backup(const struct manager_options *options, const char *log_directory, struct identity *draft,
		   struct error *err);
/* Makes a surviving manager the only one. No manager may be running in its data directory. */
int force_new_cluster(const struct manager_options *options, struct error *err);
