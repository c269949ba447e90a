/* Seals users' secrets. They are in the clear only on their way from `ctl`, and to the agents that need them. */
#pragma once

#include "proto/model/document.h"

/* Gives each secret and config its digest and size, and seals the secrets in place, before they enter the log. */
void documents_seal(struct bytes cluster_key, document_array *documents);
void documents_unseal(struct bytes cluster_key, document_use_array *uses);
