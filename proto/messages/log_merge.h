/*
 * Makes one page of several tasks' logs, merged by time. It does no I/O: it says which chunks it wants, and is given
 * them. A manager drives it, and so does `ctl` when its manager is too old to.
 *
 * Nothing is kept between pages but the bookmark. That holds the time of each log's next line, so a later page fetches
 * a log only when its turn has come.
 */
#pragma once

#include "proto/messages/logs.h"

#define LOG_PAGE_SIZE ((size_t)4 * 1024 * 1024)

struct log_merge;

/* The page holds about `page_size` bytes, and the chunks that wait to be merged at most twice that. */
struct log_merge *log_merge_new(const struct log_page_request *request, size_t page_size);
/* Returns false if the merge has that task already. */
bool log_merge_add_task(struct log_merge *merge, uint64_t task);

/*
 * Merges what it can, and returns whether it wants another chunk now. Several may be outstanding, and each must be
 * answered by log_merge_take or log_merge_miss. The page is complete when this returns false with none outstanding.
 */
bool log_merge_next(struct log_merge *merge, struct log_request *ret);
void log_merge_take(struct log_merge *merge, uint64_t task, const struct log_chunk *chunk);
void log_merge_miss(struct log_merge *merge, uint64_t task, const char *reason);
/* Makes the merge want no more chunks, so that the page ends early. The round goes on in the next page. */
void log_merge_cut_short(struct log_merge *merge);

/* Hands over the page, and frees the merge. */
void log_merge_finish(struct log_merge *merge, struct log_page *ret);
