/*
 * Finds tasks by id. uthash would add 56 bytes to each record, and visit millions of them at once whenever it grows.
 * This index holds only ids and pointers, in shards that grow one at a time. A zeroed index is empty.
 */
#pragma once

#include "proto/base/memory.h"

struct task_info;

struct task_index {
	struct task_shard *shards; /* by the first two digits of the id */
	size_t count;
};

struct task_info *task_index_find(const struct task_index *index, uint64_t id);
/* Asks the processor for the memory that finding or adding this id will read. */
void task_index_prefetch(const struct task_index *index, uint64_t id);
/* Counts the tasks whose id begins with those 1 to 16 hexadecimal digits, and gives one of them. */
size_t task_index_find_prefix(const struct task_index *index, const char *digits, struct task_info **ret);
void task_index_add(struct task_index *index, uint64_t id, struct task_info *task);
/* The id must be in the index. */
void task_index_remove(struct task_index *index, uint64_t id);
void task_index_clear(struct task_index *index);
