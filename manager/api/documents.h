/* Secrets are in the clear only between ctl and a manager, and between a manager and the agent that needs them. */
#pragma once

#include "manager/server.h"

/* In place, before they enter the log. */
void documents_seal(const struct manager *manager, document_array *documents);
void documents_unseal(const struct manager *manager, document_use_array *uses);
