/* Parsing and printing numbers as people write them. Each parser's error says what was expected. */
#pragma once

#include <inttypes.h>

#include "proto/base/clock.h"
#include "proto/base/error.h"

#define NANO_PER_CPU UINT64_C(1000000000)
#define NS_PER_SECOND UINT64_C(1000000000)
#define NS_PER_MS UINT64_C(1000000)
#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)

/* Whether the text is only decimal digits, and fits. The caller says what was expected. */
bool digits_parse(const char *text, uint64_t *ret);
int count_parse(const char *text, uint32_t least, uint32_t most, uint32_t *ret, struct error *err);
int integer_parse(const char *text, int32_t *ret, struct error *err);
/* Parses 512mb, 1.5G, 2Gi or plain bytes. All units are powers of 1024, as in Docker. */
int size_parse(const char *text, uint64_t *ret_bytes, struct error *err);
/* Parses a duration in Go's syntax, such as 1m30s, 250ms or 1.5h. */
int duration_parse(const char *text, uint64_t *ret_ms, struct error *err);
int cpus_parse(const char *text, uint64_t *ret_nano, struct error *err);
int bool_parse(const char *text, bool *ret, struct error *err);
/* Parses a signal given as SIGTERM, term or 15. */
int signal_parse(const char *text, int *ret, struct error *err);

struct short_text size_text(uint64_t bytes);
struct short_text duration_text(uint64_t ms);
struct short_text cpus_text(uint64_t nano);
struct short_text signal_text(int number);
