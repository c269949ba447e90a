/* `ctl task exec`. */
#pragma once

#include "tools/ctl/ctl.h"

extern const struct option_row exec_options[];
/* Exits with the command's status, if it gets one. */
int ctl_exec(struct ctl *ctl);
