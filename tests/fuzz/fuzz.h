/* What each target provides, and what it may use. `make fuzz` runs every fuzz_*.c of this folder. */
#pragma once

#include "proto/schema/schema.h"

/* The -max_len of tools/make/fuzz.mk. A longer seed would be cut short. */
enum { LONGEST_INPUT = 16384 };

/* Takes any bytes. It reports a finding by crashing, or by failing an assertion. */
void fuzz_one(struct bytes input);
/* Calls fuzz_seed with some valid inputs, for the fuzzer to start from. */
void fuzz_begin(void);

void fuzz_seed(struct bytes input);
void fuzz_seed_text(const char *text);
/* The same with a double quote for each single one, for JSON. */
void fuzz_seed_json(const char *text);
/* Up to the first NUL. */
char *fuzz_text(struct bytes input);
/* Whatever unpacks must pack, and come back equal. */
void fuzz_check_round_trip(const struct schema *schema, const void *object);
/* Runs the check that a manager makes of a request or payload of that schema, if it makes one. */
int fuzz_check_request(const struct schema *schema, const void *request);

/* A temporary directory, which is removed at the exit. */
const char *fuzz_directory(void);
/* Writes a file beneath it, and returns the path. */
char *fuzz_write_file(const char *name, struct bytes content);
