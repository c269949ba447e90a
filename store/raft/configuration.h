/* Raft's membership entries. We decode them ourselves, since libraft's decoder is private and has no bounds checks. */
#pragma once

#include <raft.h>

#include "proto/base/buffer.h"

struct bytes configuration_encode(const struct raft_configuration *configuration);
/* On failure `*ret` is empty. */
bool configuration_decode(struct bytes encoded, struct raft_configuration *ret);
bool configuration_is_valid(struct bytes encoded);
bool configuration_has_sole_voter(struct bytes encoded, uint64_t id);
