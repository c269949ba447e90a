/* One LMDB file as a sorted map from (space, number) to checksummed bytes. The only code that sees LMDB. */
#pragma once

#include "proto/base/buffer.h"
#include "proto/base/error.h"

struct lmdb_file;

/* The first failure sticks: later calls do nothing, and lmdb_end reports it. */
struct lmdb_txn {
	struct lmdb_file *file;
	struct MDB_txn *handle;
	int code;
	struct error *err;
};

int lmdb_file_open(const char *path, bool create, struct lmdb_file **ret, struct error *err);
void lmdb_file_close(struct lmdb_file *file);

/* A transaction stays on the thread that began it. */
struct lmdb_txn lmdb_begin(struct lmdb_file *file, bool writes, struct error *err);
/* Commits with LMDB's full syncing, unless something failed. */
int lmdb_end(struct lmdb_txn *txn);
void lmdb_damaged(struct lmdb_txn *txn, const char *format, ...) PRINTF_LIKE(2, 3);

/* The value is `head` followed by `body`. */
void lmdb_put(struct lmdb_txn *txn, char space, uint64_t number, struct bytes head, struct bytes body);
/* `*ret` is valid until the next write or the end. A value shorter than `least_size` is damage. */
bool lmdb_get(struct lmdb_txn *txn, char space, uint64_t number, size_t least_size, struct bytes *ret);
/* Deletes the numbers from `first` to `last`, at most `limit` of them. */
void lmdb_delete(struct lmdb_txn *txn, char space, uint64_t first, uint64_t last, size_t limit);
