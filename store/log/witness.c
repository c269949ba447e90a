#include "store/log/witness.h"

#include <fcntl.h>
#include <unistd.h>

#include "proto/base/buffer.h"

/* The number, and then its complement. */
enum { NUMBER_SIZE = 8, WITNESS_SIZE = 2 * NUMBER_SIZE };

static char *path_beside(const char *lmdb_path)
{
	return xasprintf("%s-witness", lmdb_path);
}

int witness_open(const char *lmdb_path)
{
	AUTO_FREE char *path = path_beside(lmdb_path);
	return open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
}

void witness_remove(const char *lmdb_path)
{
	AUTO_FREE char *path = path_beside(lmdb_path);
	unlink(path);
}

uint64_t witness_read(int fd)
{
	uint8_t said[WITNESS_SIZE];
	bool is_whole =
		pread(fd, said, sizeof(said), 0) == WITNESS_SIZE && load_u64(said) == ~load_u64(said + NUMBER_SIZE);
	return is_whole ? load_u64(said) : 0;
}

void witness_write(int fd, uint64_t commit)
{
	uint8_t said[WITNESS_SIZE];
	store_u64(said, commit);
	store_u64(said + NUMBER_SIZE, ~commit);
	/* A failure leaves it behind, which is allowed. */
	(void)!pwrite(fd, said, sizeof(said), 0);
}
