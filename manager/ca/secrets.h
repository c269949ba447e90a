/* Secrets are in the clear only between ctl and a manager, and between a manager and the agent that needs them. */
#pragma once

#include "proto/model/document.h"

/* In place, before they enter the log. */
void documents_seal(struct bytes cluster_key, document_array *documents);
void documents_unseal(struct bytes cluster_key, document_use_array *uses);
