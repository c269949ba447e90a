/* What each target provides, and what it may use. `make fuzz` runs every fuzz_*.c of this folder. */
#pragma once

#include "proto/schema/schema.h"

/* Takes any bytes. It reports a finding by crashing, or by failing an assertion. */
void fuzz_one(struct bytes input);
/* Calls fuzz_seed with some valid inputs, for the fuzzer to start from. */
void fuzz_begin(void);

void fuzz_seed(struct bytes input);
void fuzz_seed_text(const char *text);
/* Up to the first NUL. */
char *fuzz_text(struct bytes input);
/* Whatever unpacks must pack, and come back equal. */
void fuzz_check_round_trip(const struct schema *schema, const void *object);
/* Makes `world` a small cluster with tasks in several states. */
void fuzz_populate_world(void);
