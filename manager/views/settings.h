/* The cluster's settings as users see them, and what an update of them would change. */
#pragma once

#include "proto/messages/explanation.h"
#include "store/state/state.h"

/* Fills in the default of each setting that was never stated. The result borrows what `settings` points to. */
struct cluster_settings settings_in_effect(struct cluster_settings settings);
/* For `cluster update --dry-run`: appends the settings that would change, and what follows for services and nodes. */
void settings_preview(const struct state *state, const struct cluster_settings *wanted, field_change_array *ret);
