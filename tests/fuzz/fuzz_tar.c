/*
 * The tar streams of `ctl task cp`. None may touch anything beside its target. In case one does, each is unpacked with
 * the temporary directory as the root, so this target needs root.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/archive/library.h"
#include "proto/archive/tree.h"
#include "proto/base/files.h"
#include "proto/base/units.h"
#include "tests/check.h"
#include "tests/fuzz/fuzz.h"

enum { BLOCK = 512, CHECKSUM_AT = 148, CHECKSUM_SIZE = 8, MAGIC_AT = 257 };

static int real_root, jail;

/* The fuzzer would seldom get a changed header past its checksum. */
static void mend_checksums(struct bytes stream)
{
	for (uint8_t *block = stream.data; block + BLOCK <= stream.data + stream.size; block += BLOCK) {
		if (memcmp(block + MAGIC_AT, "ustar", strlen("ustar")) != 0)
			continue;
		memset(block + CHECKSUM_AT, ' ', CHECKSUM_SIZE);
		unsigned sum = 0;
		for (size_t i = 0; i < BLOCK; i++)
			sum += block[i];
		snprintf((char *)block + CHECKSUM_AT, CHECKSUM_SIZE, "%06o", sum);
	}
}

static void change_root(int root)
{
	AUTO_CLOSE int here = open(".", O_PATH | O_CLOEXEC);
	int r = fchdir(root) ?: chroot(".") ?: fchdir(here);
	assert(r == 0);
}

/* A sparse file may claim any size, and meets a full disk. */
static void unpack(const struct tree_unpacking *how, int stream)
{
	struct rlimit usual;
	getrlimit(RLIMIT_FSIZE, &usual);
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 64 * MIB, usual.rlim_max });
	change_root(jail);
	struct error err = { "" };
	int r = tree_unpack(how, stream, &err);
	change_root(real_root);
	setrlimit(RLIMIT_FSIZE, &usual);
	assert(r == 0 || *err.message);
}

static void check_neighbour(const struct stat *before)
{
	AUTO(string_array_clear) string_array names = { 0 };
	struct stat after;
	int r = directory_list(fuzz_directory(), &names) ?: fstatat(jail, "neighbour", &after, AT_SYMLINK_NOFOLLOW);
	assert(r == 0 && names.count == 2 && after.st_ino == before->st_ino && after.st_nlink == 1);
	assert(after.st_size == before->st_size && after.st_mode == before->st_mode && after.st_uid == before->st_uid);
}

void fuzz_one(struct bytes input)
{
	if (input.size < BLOCK)
		return;
	AUTO(bytes_clear) struct bytes mended = bytes_copy(input);
	mend_checksums(mended);
	AUTO_CLOSE int stream = memfd_create("stream", MFD_CLOEXEC);
	struct stat neighbour;
	int r = file_write_all(stream, mended.data, mended.size) ?: (int)lseek(stream, 0, SEEK_SET)
		?: mkdirat(jail, "target", 0700) ?: fstatat(jail, "neighbour", &neighbour, 0);
	assert(r == 0);
	unpack(&(struct tree_unpacking){ { AT_FDCWD, input.size & 4 ? "/target/new" : "/target" },
					 input.size & 1 ? NULL : "top",
					 .keeps_owners = input.size & 2,
					 .uid = (uid_t)-1,
					 .gid = (gid_t)-1 },
	       stream);
	check_neighbour(&neighbour);
	AUTO_FREE char *target = xasprintf("%s/target", fuzz_directory());
	directory_remove(target);
}

static void seed_tree(void)
{
	AUTO_FREE char *top = xasprintf("%s/top", fuzz_directory());
	int r = mkdirat(jail, "top", 0755) ?: mkdirat(jail, "top/in", 0755) ?: symlinkat("../..", jail, "top/up")
		?: symlinkat("/neighbour", jail, "top/out");
	assert(r == 0);
	free(fuzz_write_file("top/in/file", (struct bytes){ (uint8_t *)"text", 4 }));
	AUTO_CLOSE int stream = memfd_create("stream", MFD_CLOEXEC);
	AUTO_BUFFER struct buffer packed = { 0 };
	assert_works(tree_pack((struct tree_place){ AT_FDCWD, top }, false, stream, &err));
	lseek(stream, 0, SEEK_SET);
	assert_works(file_read_fd(stream, "the seed", LONGEST_INPUT, &packed, &err));
	for (size_t way = 0; way < 8; way++)
		fuzz_seed((struct bytes){ packed.data, MIN(packed.size, 8 * BLOCK) - way });
	directory_remove(top);
}

void fuzz_begin(void)
{
	if (chroot("/") < 0) {
		fputs("Skipped, since this target needs root for chroot.\n", stderr);
		exit(0);
	}
	assert_works(libarchive_load(&err));
	real_root = open("/", O_PATH | O_CLOEXEC);
	jail = open(fuzz_directory(), O_PATH | O_CLOEXEC);
	free(fuzz_write_file("neighbour", (struct bytes){ (uint8_t *)"mine", 4 }));
	seed_tree();
}
