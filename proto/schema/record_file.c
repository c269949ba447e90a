#include "proto/schema/record_file.h"

#include <fcntl.h>
#include <xxhash.h>

#include "proto/base/files.h"
#include "proto/base/units.h"

enum { FORMAT_AT = 8, CHECKSUM_AT = 12, BODY_AT = 20 };
static const char magic[] = "PADDOCK\n";

static uint64_t checksum(const struct buffer *file)
{
	return XXH3_64bits_withSeed(file->data + BODY_AT, file->size - BODY_AT, load_u32(file->data + FORMAT_AT));
}

int format_check(const char *what, uint32_t found, uint32_t newest, struct error *err)
{
	if (found <= newest)
		return 0;
	return error_set(err, -EPROTONOSUPPORT,
			 "%s has format %u, and this release reads up to format %u; use a newer Paddock", what, found,
			 newest);
}

static struct buffer encode(uint32_t format, const struct schema *schema, const void *object)
{
	uint8_t header[BODY_AT] = { 0 };
	memcpy(header, magic, FORMAT_AT);
	store_u32(header + FORMAT_AT, format);
	struct buffer file = { 0 };
	buffer_add(&file, header, sizeof(header));
	schema_pack(schema, object, &file);
	store_u64(file.data + CHECKSUM_AT, checksum(&file));
	return file;
}

int record_file_save(const char *path, uint32_t format, const struct schema *schema, const void *object,
		     struct error *err)
{
	AUTO_BUFFER struct buffer file = encode(format, schema, object);
	return file_replace(path, buffer_view(&file), err);
}

int record_file_save_unsynced(const char *path, uint32_t format, const struct schema *schema, const void *object,
			      struct error *err)
{
	AUTO_BUFFER struct buffer file = encode(format, schema, object);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0 || file_write_all(fd, file.data, file.size) < 0)
		return error_errno(err, "cannot write %s", path);
	return 0;
}

int record_file_load(const char *path, uint32_t format, const struct schema *schema, void *ret, struct error *err)
{
	AUTO_BUFFER struct buffer file = { 0 };
	int r = file_read(path, 256 * MIB, &file, err);
	if (r < 0)
		return r;
	if (file.size < BODY_AT || memcmp(file.data, magic, FORMAT_AT) != 0 ||
	    load_u64(file.data + CHECKSUM_AT) != checksum(&file))
		return error_set(err, -EBADMSG, "%s is damaged: its checksum does not match", path);
	r = format_check(path, load_u32(file.data + FORMAT_AT), format, err);
	if (r < 0)
		return r;
	if (schema_unpack(schema, (struct bytes){ file.data + BODY_AT, file.size - BODY_AT }, ret, err) < 0)
		return error_prefix(err, -EBADMSG, "%s is damaged", path);
	return 0;
}
