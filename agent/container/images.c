#include "agent/container/images.h"

#include <fcntl.h>
#include <openssl/sha.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/launch/task_files.h"
#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

#define IMAGE_LINK "image"
#define NAMES_DIRECTORY "names"

char *content_digest(struct bytes content)
{
	uint8_t sum[SHA256_DIGEST_LENGTH];
	SHA256(content.data ?: sum, content.size, sum);
	struct buffer digest = { 0 };
	buffer_add_text(&digest, DIGEST_PREFIX);
	for (size_t i = 0; i < sizeof(sum); i++)
		buffer_printf(&digest, "%02x", sum[i]);
	return buffer_take_text(&digest);
}

static bool has_entry(const char *directory, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
	return file_exists(path);
}

static bool is_flat(const char *directory)
{
	return has_entry(directory, "rootfs");
}

char *image_directory(const char *data_dir, const char *digest)
{
	AUTO_FREE char *flat = xasprintf("%s/" IMAGES_DIRECTORY "/%s", data_dir, digest + strlen(DIGEST_PREFIX));
	return is_flat(flat) && has_entry(flat, IMAGE_CONFIG_FILE) ? TAKE(flat) : xasprintf("%s" LAYERED_SUFFIX, flat);
}

char *image_entry_digest(const char *entry)
{
	AUTO_FREE char *digest = xasprintf(DIGEST_PREFIX "%.*s", (int)strcspn(entry, "."), entry);
	return digest_is_valid(digest) ? TAKE(digest) : NULL;
}

static json_t *read_whole_config(const char *directory, json_error_t *why)
{
	AUTO_FREE char *path = xasprintf("%s/" IMAGE_CONFIG_FILE, directory);
	return json_load_file(path, 0, why);
}

/* Returns -1 if the configuration is missing. */
static ssize_t count_layers(const char *directory)
{
	json_auto_t *whole = read_whole_config(directory, NULL);
	return whole ? (ssize_t)json_array_size(json_object_get(json_object_get(whole, "rootfs"), "diff_ids")) : -1;
}

bool image_is_complete(const char *directory)
{
	if (is_flat(directory))
		return has_entry(directory, IMAGE_CONFIG_FILE);
	ssize_t count = count_layers(directory);
	for (ssize_t i = 0; i < count; i++) {
		AUTO_FREE char *link = xasprintf("%s/%zd", directory, i);
		if (!file_exists(link))
			return false;
	}
	return count > 0;
}

int image_read_config(const char *directory, json_t **ret, struct error *err)
{
	json_error_t why;
	json_auto_t *whole = read_whole_config(directory, &why);
	if (!whole)
		return error_set(err, -EIO, "cannot read its image's configuration: %s", why.text);
	*ret = json_incref(json_object_get(whole, "config"));
	return 0;
}

/* With no layers, it names the `rootfs`. */
static char *lower_option(const char *prefix, size_t count)
{
	struct buffer option = { 0 };
	buffer_printf(&option, count == 0 ? "lowerdir=%srootfs" : "lowerdir=%s", prefix);
	for (size_t i = count; i-- > 0;)
		buffer_printf(&option, i > 0 ? "%zu:%s" : "%zu%.0s", i, prefix);
	return buffer_take_text(&option);
}

int image_link_lowest(const char *directory, size_t count, const char *place, char **ret, struct error *err)
{
	AUTO_FREE char *link = xasprintf("%s/" IMAGE_LINK, place);
	unlink(link);
	if (symlink(directory, link) < 0)
		return error_errno(err, "cannot make %s", link);
	*ret = lower_option(IMAGE_LINK "/", count);
	return 0;
}

static size_t count_links(const char *directory)
{
	ssize_t count = is_flat(directory) ? 0 : count_layers(directory);
	return (size_t)MAX(count, 0);
}

int image_link_layers(const char *directory, const char *place, char **ret, struct error *err)
{
	return image_link_lowest(directory, count_links(directory), place, ret, err);
}

int thread_unshare_mounts(const char *directory)
{
	return unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ? -1 : chdir(directory);
}

struct view {
	const char *directory;
	size_t layers;
	int fd;
	int failure; /* the errno, if there is no descriptor */
};

/* The namespace ends with this thread, and the mount lasts, detached, for as long as a descriptor refers to it. */
static void *mount_view(void *data)
{
	struct view *view = data;
	AUTO_FREE char *option = lower_option("", view->layers);
	if (thread_unshare_mounts(view->directory) == 0 &&
	    mount("overlay", view->directory, "overlay", MS_RDONLY | MS_NOSUID | MS_NODEV, option) == 0)
		view->fd = open(view->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	view->failure = errno;
	return NULL;
}

int image_open_root(const char *directory, int *ret, struct error *err)
{
	struct view view = { directory, count_links(directory), -1 };
	pthread_t thread;
	if (view.layers <= 1) {
		AUTO_FREE char *only = xasprintf("%s/%s", directory, view.layers == 0 ? "rootfs" : "0");
		view.fd = open(only, O_PATH | O_DIRECTORY | O_CLOEXEC);
		view.failure = errno;
	} else {
		int failure = pthread_create(&thread, NULL, mount_view, &view) ?: pthread_join(thread, NULL);
		view.failure = failure ?: view.failure;
	}
	errno = view.failure;
	if (view.fd < 0)
		return error_errno(err, "cannot open its image");
	*ret = view.fd;
	return 0;
}

/* Each name is a file, whose time of modification says when the image was last known by it. */
static char *name_file(const char *name)
{
	AUTO_FREE char *digest = content_digest((struct bytes){ (uint8_t *)name, strlen(name) });
	return xasprintf(NAMES_DIRECTORY "/%s", digest + strlen(DIGEST_PREFIX));
}

void image_add_name(const char *directory, const char *name, bool is_fresh)
{
	AUTO_FREE char *file = name_file(name);
	AUTO_FREE char *all = xasprintf("%s/" NAMES_DIRECTORY, directory);
	struct error ignored; /* the image runs without a name */
	if ((is_fresh || !has_entry(directory, file)) && directory_make(all, &ignored) == 0)
		small_file_write_text(directory, file, name, &ignored);
}

static uint64_t modified_ms(const char *directory, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
	struct stat status;
	if (stat(path, &status) < 0)
		return 0;
	return (uint64_t)status.st_mtim.tv_sec * 1000 + (uint64_t)status.st_mtim.tv_nsec / NS_PER_MS;
}

static void list_complete(const char *data_dir, string_array *digests)
{
	AUTO_FREE char *all = xasprintf("%s/" IMAGES_DIRECTORY, data_dir);
	AUTO(string_array_clear) string_array entries = { 0 };
	directory_list(all, &entries);
	ARRAY_EACH(entry, &entries) {
		AUTO_FREE char *digest = image_entry_digest(*entry);
		AUTO_FREE char *directory = digest ? image_directory(data_dir, digest) : NULL;
		if (digest && !text_listed(digests, digest) && image_is_complete(directory))
			ARRAY_PUSH(digests, TAKE(digest));
	}
}

char *image_find_by_name(const char *data_dir, const char *name)
{
	AUTO(string_array_clear) string_array digests = { 0 };
	AUTO_FREE char *file = name_file(name);
	list_complete(data_dir, &digests);
	const char *newest = NULL;
	uint64_t newest_ms = 0;
	ARRAY_EACH(digest, &digests) {
		AUTO_FREE char *directory = image_directory(data_dir, *digest);
		uint64_t named_ms = modified_ms(directory, file);
		newest = named_ms > newest_ms ? *digest : newest;
		newest_ms = MAX(newest_ms, named_ms);
	}
	return newest ? xstrdup(newest) : NULL;
}

static void describe(const char *directory, struct image_view *view)
{
	AUTO_FREE char *names = xasprintf("%s/" NAMES_DIRECTORY, directory);
	AUTO(string_array_clear) string_array files = { 0 };
	directory_list(names, &files);
	ARRAY_EACH(file, &files) {
		AUTO_FREE char *name = file_read_trimmed_in(names, *file);
		if (!text_is_empty(name) && text_is_utf8(name, strlen(name)))
			ARRAY_PUSH(&view->names, TAKE(name));
	}
	ssize_t count = count_layers(directory);
	view->layers = (uint32_t)MAX(count, 0);
	view->used_ms = modified_ms(directory, ".");
	for (uint32_t i = 0; i < view->layers; i++) {
		AUTO_FREE char *file = xasprintf("%u/../" LAYER_SIZE_FILE, i);
		AUTO_FREE char *size = file_read_trimmed_in(directory, file);
		view->size_bytes += strtoull(text_or(size, "0"), NULL, 10);
	}
}

void images_list(const char *data_dir, struct image_list *list)
{
	AUTO(string_array_clear) string_array digests = { 0 };
	list_complete(data_dir, &digests);
	ARRAY_EACH(digest, &digests) {
		AUTO_FREE char *directory = image_directory(data_dir, *digest);
		struct image_view *view = ARRAY_ADD(&list->images);
		view->digest = xstrdup(*digest);
		describe(directory, view);
	}
}
