#include "store/log/commit_mark.h"

#include <fcntl.h>
#include <unistd.h>

#include "proto/base/buffer.h"

/* The file holds the number and then its complement, which reveals a torn write. */
enum { NUMBER_SIZE = 8, MARK_SIZE = 2 * NUMBER_SIZE };

static char *path_beside(const char *lmdb_path)
{
	return xasprintf("%s-witness", lmdb_path);
}

int commit_mark_open(const char *lmdb_path)
{
	AUTO_FREE char *path = path_beside(lmdb_path);
	return open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
}

void commit_mark_remove(const char *lmdb_path)
{
	AUTO_FREE char *path = path_beside(lmdb_path);
	unlink(path);
}

uint64_t commit_mark_read(int fd)
{
	uint8_t mark[MARK_SIZE];
	bool is_whole =
		pread(fd, mark, sizeof(mark), 0) == MARK_SIZE && load_u64(mark) == ~load_u64(mark + NUMBER_SIZE);
	return is_whole ? load_u64(mark) : 0;
}

void commit_mark_write(int fd, uint64_t commit)
{
	uint8_t mark[MARK_SIZE];
	store_u64(mark, commit);
	store_u64(mark + NUMBER_SIZE, ~commit);
	/* A failed write leaves the mark behind the real commit, which is allowed. */
	(void)!pwrite(fd, mark, sizeof(mark), 0);
}
