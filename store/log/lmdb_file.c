#include "store/log/lmdb_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <lmdb.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "proto/base/files.h"

enum { KEY_SIZE = 9, CHECKSUM_SIZE = 8 };
/* Only address space. It is set once, because a full map refuses even deletes. */
#define MAP_SIZE ((size_t)1 << (sizeof(size_t) == 8 ? 35 : 29))
#define REMEDY "remove this manager with `ctl manager rm`, empty its data directory and join it again"

struct lmdb_file {
	char *path;
	MDB_env *env;
	MDB_dbi dbi;
};

struct key {
	uint8_t bytes[KEY_SIZE];
};

static struct key key_of(char space, uint64_t number)
{
	struct key key = { { (uint8_t)space } };
	store_u64(key.bytes + 1, number);
	return key;
}

/* It covers the key too, so that a value under the wrong key is caught. */
static uint64_t checksum(const struct key *key, const void *value, size_t size)
{
	return XXH3_64bits_withSeed(value, size, XXH3_64bits(key->bytes, KEY_SIZE));
}

void lmdb_damaged(struct lmdb_txn *txn, const char *format, ...)
{
	if (txn->code < 0)
		return;
	char what[200];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(what, sizeof(what), format, arguments);
	va_end(arguments);
	txn->code = error_set(txn->err, -EBADMSG, "%s is damaged: %s; " REMEDY, txn->file->path, what);
}

static bool succeeded(struct lmdb_txn *txn, int result)
{
	if (result == MDB_INVALID || result == MDB_CORRUPTED || result == MDB_PAGE_NOTFOUND)
		lmdb_damaged(txn, "%s", mdb_strerror(result));
	else if (result != 0 && txn->code == 0)
		txn->code = error_set(txn->err, -EIO, "cannot use %s: %s", txn->file->path, mdb_strerror(result));
	return txn->code == 0;
}

struct lmdb_txn lmdb_begin(struct lmdb_file *file, bool writes, struct error *err)
{
	struct lmdb_txn txn = { .file = file, .err = err };
	succeeded(&txn, mdb_txn_begin(file->env, NULL, writes ? 0 : MDB_RDONLY, &txn.handle));
	return txn;
}

int lmdb_end(struct lmdb_txn *txn)
{
	if (txn->code == 0)
		succeeded(txn, mdb_txn_commit(TAKE(txn->handle)));
	else if (txn->handle)
		mdb_txn_abort(TAKE(txn->handle));
	return txn->code;
}

/* LMDB reads through a mapping, so a page beyond the file's end arrives as a signal. */
static void on_bus_error(int number)
{
	static const char sentence[] =
		"paddock: a file of the Raft log is damaged: it is cut short, or the disk cannot read it; " REMEDY "\n";
	file_write_all(STDERR_FILENO, sentence, sizeof(sentence) - 1);
	_exit(1);
}

static void prepare(struct lmdb_txn *txn)
{
	struct lmdb_file *file = txn->file;
	int fd;
	if (!succeeded(txn, mdb_env_create(&file->env)) || !succeeded(txn, mdb_env_set_mapsize(file->env, MAP_SIZE)) ||
	    !succeeded(txn, mdb_env_open(file->env, file->path, MDB_NOSUBDIR | MDB_NOTLS, 0600)) ||
	    !succeeded(txn, mdb_env_get_fd(file->env, &fd)))
		return;
	fcntl(fd, F_SETFD, FD_CLOEXEC); /* LMDB leaves it open across exec */
	if (succeeded(txn, mdb_txn_begin(file->env, NULL, MDB_RDONLY, &txn->handle)))
		succeeded(txn, mdb_dbi_open(txn->handle, NULL, 0, &file->dbi));
}

int lmdb_file_open(const char *path, bool create, struct lmdb_file **ret, struct error *err)
{
	struct lmdb_file *file = NEW(struct lmdb_file);
	file->path = xstrdup(path);
	struct lmdb_txn txn = { .file = file, .err = err };
	struct stat status;
	sigaction(SIGBUS, &(struct sigaction){ .sa_handler = on_bus_error }, NULL);
	/* LMDB would start afresh, and a voter that forgets its log or its vote can lose commits. */
	if (!create && (stat(path, &status) < 0 || status.st_size == 0))
		lmdb_damaged(&txn, "it is missing or empty");
	else
		prepare(&txn);
	if (lmdb_end(&txn) < 0) {
		lmdb_file_close(file);
		return txn.code;
	}
	*ret = file;
	return 0;
}

void lmdb_file_close(struct lmdb_file *file)
{
	if (!file)
		return;
	if (file->env)
		mdb_env_close(file->env);
	free(file->path);
	free(file);
}

void lmdb_put(struct lmdb_txn *txn, char space, uint64_t number, struct bytes head, struct bytes body)
{
	struct key key = key_of(space, number);
	MDB_val name = { KEY_SIZE, key.bytes }, value = { CHECKSUM_SIZE + head.size + body.size, NULL };
	if (txn->code < 0 || !succeeded(txn, mdb_put(txn->handle, txn->file->dbi, &name, &value, MDB_RESERVE)))
		return;
	uint8_t *content = (uint8_t *)value.mv_data + CHECKSUM_SIZE;
	if (head.size > 0)
		memcpy(content, head.data, head.size);
	if (body.size > 0)
		memcpy(content + head.size, body.data, body.size);
	store_u64(value.mv_data, checksum(&key, content, head.size + body.size));
}

bool lmdb_get(struct lmdb_txn *txn, char space, uint64_t number, size_t least_size, struct bytes *ret)
{
	if (txn->code < 0)
		return false;
	struct key key = key_of(space, number);
	MDB_val name = { KEY_SIZE, key.bytes }, value;
	int result = mdb_get(txn->handle, txn->file->dbi, &name, &value);
	if (result == MDB_NOTFOUND || !succeeded(txn, result))
		return false;
	uint8_t *content = (uint8_t *)value.mv_data + CHECKSUM_SIZE;
	if (value.mv_size < CHECKSUM_SIZE + least_size ||
	    load_u64(value.mv_data) != checksum(&key, content, value.mv_size - CHECKSUM_SIZE)) {
		lmdb_damaged(txn, "the checksum of record %c%" PRIu64 " does not match", space, number);
		return false;
	}
	*ret = (struct bytes){ content, value.mv_size - CHECKSUM_SIZE };
	return true;
}

void lmdb_delete(struct lmdb_txn *txn, char space, uint64_t first, uint64_t last, size_t limit)
{
	MDB_cursor *cursor;
	if (txn->code < 0 || !succeeded(txn, mdb_cursor_open(txn->handle, txn->file->dbi, &cursor)))
		return;
	struct key from = key_of(space, first), to = key_of(space, last);
	for (; limit > 0; limit--) {
		MDB_val name = { KEY_SIZE, from.bytes }, value;
		int result = mdb_cursor_get(cursor, &name, &value, MDB_SET_RANGE);
		if (result == MDB_NOTFOUND || !succeeded(txn, result) || name.mv_size != KEY_SIZE ||
		    memcmp(name.mv_data, to.bytes, KEY_SIZE) > 0 || !succeeded(txn, mdb_cursor_del(cursor, 0)))
			break;
	}
	mdb_cursor_close(cursor);
}
