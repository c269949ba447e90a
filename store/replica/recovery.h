/*
 * Reading and writing a log while no manager runs on it. `directory` is the log's own, D/raft, and the caller has
 * locked D. The state is written as given: the caller raises its epoch and makes `id` its only manager.
 */
#pragma once

#include "store/state/state.h"

/*
 * Makes a log that holds `state` as a snapshot at `state->index`, with `id` as its only voter. `directory` must be
 * missing or empty, and after a crash it still is, or else it is whole.
 */
int recovery_seed(const char *directory, const struct state *state, uint64_t id, const char *address,
		  struct error *err);
/* Fills an empty state from the snapshot and every entry, committed or not. It changes no record on the disk. */
int recovery_read(const char *directory, struct state *ret, struct error *err);
/* As recovery_seed, over a log and at an index beyond its end. After a crash the log is the old one or the new. */
int recovery_replace(const char *directory, const struct state *state, uint64_t id, const char *address,
		     struct error *err);
