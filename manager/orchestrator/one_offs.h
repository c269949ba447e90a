/* The task of a `service run` is never replaced. Once it has ended, or cannot run, it is removed with its one-off. */
#pragma once

#include "manager/orchestrator/pass.h"

void one_off_reconcile(const struct pass *pass);
