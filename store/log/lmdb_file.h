/* One LMDB file as a sorted map from (space, number) to checksummed bytes. The only code that sees LMDB. */
#pragma once

#include "proto/base/buffer.h"
#include "proto/base/error.h"

struct lmdb_file;

struct lmdb_record {
	char space;
	uint64_t number, checksum;
};

/* The first failure sticks: later calls do nothing, and lmdb_end reports it. */
struct lmdb_txn {
	struct lmdb_file *file;
	struct MDB_txn *handle;
	bool writes;
	struct lmdb_record last_put; /* the next open checks that it is this very one */
	int code;
	struct error *err;
};

enum lmdb_flags {
	LMDB_CREATE = 1 << 0,
	/* One thread uses it, briefly, and its user checks that it is whole. It gets no lock file and no witness. */
	LMDB_ALONE = 1 << 1,
};

int lmdb_file_open(const char *path, unsigned flags, struct lmdb_file **ret, struct error *err);
void lmdb_file_close(struct lmdb_file *file);
/* With the files that go with it. It must not be open. */
void lmdb_file_remove(const char *path);

/* A transaction stays on the thread that began it. */
struct lmdb_txn lmdb_begin(struct lmdb_file *file, bool writes, struct error *err);
/* Commits with LMDB's full syncing, unless something failed. */
int lmdb_end(struct lmdb_txn *txn);
void lmdb_damaged(struct lmdb_txn *txn, const char *format, ...) PRINTF_LIKE(2, 3);

/* The space 'g' is taken. The value is `head` followed by `body`. */
void lmdb_put(struct lmdb_txn *txn, char space, uint64_t number, struct bytes head, struct bytes body);
/* `*ret` is valid until the next write or the end. A value shorter than `least_size` is damage. */
bool lmdb_get(struct lmdb_txn *txn, char space, uint64_t number, size_t least_size, struct bytes *ret);
/* Deletes the numbers from `first` to `last`, at most `limit` of them. */
void lmdb_delete(struct lmdb_txn *txn, char space, uint64_t first, uint64_t last, size_t limit);
