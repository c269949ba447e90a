/* Shows what a service's task wrote last, when a wait for that service has failed. */
#pragma once

#include "tools/ctl/ctl.h"

/*
 * Prints to standard error the end of the log of the service's latest troubled task, of `version` or later. It prints
 * nothing if there is none or the log cannot be read, and leaves ctl->err as it is.
 */
void ctl_show_last_lines(struct ctl *ctl, const char *service, uint32_t version);
