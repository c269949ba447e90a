/* Ids are 64 random bits, never 0, shown as 16 hexadecimal digits. */
#pragma once

#include <stdbool.h>

#include "proto/base/clock.h"

/* The kernel's id of this boot. */
#define BOOT_ID_FILE "/proc/sys/kernel/random/boot_id"

uint64_t id_random(void);
/* Returns the next id of a repeatable sequence, so that deterministic code can make ids from a seed. */
uint64_t id_next(uint64_t *seed);
struct short_text id_text(uint64_t id);
bool id_parse(const char *text, uint64_t *ret);
bool id_has_prefix(uint64_t id, const char *prefix);
bool id_may_begin_with(const char *text);
