#include "agent/node/cdi.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "proto/base/files.h"
#include "proto/base/text.h"

static void list_files(const struct cdi *cdi, string_array *ret)
{
	static char *usual[] = { "/etc/cdi", "/var/run/cdi" };
	string_array directories =
		cdi->directories.count > 0 ? cdi->directories : (string_array){ usual, COUNT_OF(usual) };
	ARRAY_EACH(directory, &directories) {
		AUTO(string_array_clear) string_array names = { 0 };
		directory_list(*directory, &names);
		ARRAY_SORT(&names, compare_texts);
		ARRAY_EACH(name, &names) {
			const char *extension = strrchr(*name, '.');
			AUTO_FREE char *path = xasprintf("%s/%s", *directory, *name);
			struct stat status;
			if ((text_equal(extension, ".json") || text_equal(extension, ".yaml")) &&
			    stat(path, &status) == 0 && S_ISREG(status.st_mode))
				ARRAY_PUSH(ret, TAKE(path));
		}
	}
}

void cdi_read(struct cdi *cdi, struct buffer *faults)
{
	AUTO(string_array_clear) string_array paths = { 0 };
	AUTO(cdi_clear) struct cdi before = *cdi;
	*cdi = (struct cdi){ before.directories };
	list_files(cdi, &paths);
	ARRAY_EACH(path, &paths) {
		struct cdi_file *file = ARRAY_ADD(&cdi->files);
		file->path = TAKE(*path);
		struct error err;
		if (cdi_spec_read(file->path, &file->spec, &err) == 0)
			continue;
		buffer_separate(faults, "; ");
		buffer_add_text(faults, err.message);
		ARRAY_EACH(earlier, &before.files) {
			if (text_equal(earlier->path, file->path) && !file->spec.kind) {
				file->spec = earlier->spec;
				earlier->spec = (struct cdi_spec){ 0 };
			}
		}
	}
}

void cdi_clear(struct cdi *cdi)
{
	ARRAY_EACH(file, &cdi->files) {
		free(file->path);
		cdi_spec_clear(&file->spec);
	}
	array_clear(&cdi->files);
}

const struct cdi_device *cdi_find(const struct cdi *cdi, const char *address, const struct cdi_spec **ret_spec)
{
	for (size_t i = cdi->files.count; i-- > 0;) {
		const struct cdi_spec *spec = &cdi->files.items[i].spec;
		const char *rest = spec->kind ? text_after(address, spec->kind) : NULL;
		if (!rest || *rest != '=')
			continue;
		*ret_spec = spec;
		ARRAY_EACH(device, &spec->devices)
			if (text_equal(device->name, rest + 1))
				return device;
	}
	return NULL;
}

static void add_nodes(const struct cdi_edits *edits, struct buffer *out)
{
	ARRAY_EACH(node, &edits->nodes)
		buffer_add_text(out, file_exists(cdi_node_host_path(node)) ? "+" : "-");
}

void cdi_fingerprint(const struct cdi *cdi, struct buffer *out)
{
	AUTO(string_array_clear) string_array paths = { 0 };
	list_files(cdi, &paths);
	ARRAY_EACH(path, &paths) {
		struct stat status = { 0 };
		stat(*path, &status);
		buffer_printf(out, "%s %ju %jd %jd.%ld;", *path, (uintmax_t)status.st_ino, (intmax_t)status.st_size,
			      (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
	}
	ARRAY_EACH(file, &cdi->files) {
		add_nodes(&file->spec.edits, out);
		ARRAY_EACH(device, &file->spec.devices)
			add_nodes(&device->edits, out);
	}
}
