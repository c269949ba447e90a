#include "agent/container/images.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <openssl/sha.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/base/programs.h"
#include "agent/container/scratch.h"
#include "agent/launch/task_files.h"
#include "proto/base/files.h"
#include "proto/base/log.h"
#include "proto/base/text.h"

#define CONFIG_FILE "config.json"
enum { KEPT_UNUSED_S = 3600, TOUCHED_EVERY_S = 60 };

char *image_directory(const char *data_dir, const char *digest)
{
	return xasprintf("%s/" IMAGES_DIRECTORY "/%s", data_dir, digest + strlen(DIGEST_PREFIX));
}

const struct document_use *image_credentials(const struct service_spec *spec)
{
	ARRAY_EACH(use, &spec->documents)
		if (text_equal(use->target, REGISTRY_AUTH_TARGET))
			return use;
	return NULL;
}

/* Whether the image's registry is on loopback. As in Docker, such a registry needs no TLS. */
static bool is_on_loopback(const char *image)
{
	AUTO_FREE char *host = xstrndup(image, strcspn(image, ":/"));
	struct in_addr address;
	return strchr(image, '/') &&
	       (text_equal(host, "localhost") || text_after(image, "[::1]") ||
		(inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET));
}

/* Returns the image's name as skopeo takes it. An image in a file cannot be selected by digest. */
static char *source_of(const struct container *container)
{
	const char *image = container->image;
	if (image_is_file(image))
		return xstrdup(image);
	if (!container->digest)
		return xasprintf("docker://%s", image);
	const char *base = strrchr(image, '/') ?: image;
	return xasprintf("docker://%.*s@%s", (int)(base - image) + (int)strcspn(base, ":@"), image, container->digest);
}

/* Copies the image to `destination`, or inspects it if that is NULL. `flag` is one more option, or NULL. */
static int run_skopeo(struct job *job, const char *flag, const char *destination, struct buffer *output)
{
	const struct document_use *credentials = image_credentials(&job->spec);
	AUTO_FREE char *source = source_of(job->spec.container);
	AUTO_ARRAY ARRAY(const char *) words = { 0 };
	ARRAY_PUSH(&words, "skopeo");
	ARRAY_PUSH(&words, destination ? "--command-timeout=1h" : "--command-timeout=1m");
	ARRAY_PUSH(&words, destination ? "copy" : "inspect");
	ARRAY_PUSH(&words, destination ? "--quiet" : "--raw");
	if (flag)
		ARRAY_PUSH(&words, flag);
	if (is_on_loopback(job->spec.container->image))
		ARRAY_PUSH(&words, destination ? "--src-tls-verify=false" : "--tls-verify=false");
	if (credentials)
		ARRAY_PUSH(&words, "--authfile=/proc/self/fd/0");
	ARRAY_PUSH(&words, source);
	ARRAY_PUSH(&words, destination);
	ARRAY_PUSH(&words, NULL);
	return program_run(words.items, credentials ? credentials->content : (struct bytes){ 0 }, output, &job->err);
}

int image_resolve(struct job *job)
{
	AUTO_BUFFER struct buffer manifest = { 0 };
	if (run_skopeo(job, NULL, NULL, &manifest) < 0)
		return -EIO;
	uint8_t sum[SHA256_DIGEST_LENGTH];
	SHA256(manifest.data, manifest.size, sum);
	struct buffer digest = { 0 };
	buffer_add_text(&digest, DIGEST_PREFIX);
	for (size_t i = 0; i < sizeof(sum); i++)
		buffer_printf(&digest, "%02x", sum[i]);
	job->digest = buffer_take_text(&digest);
	return 0;
}

static int check_file_digest(struct job *job)
{
	const struct container *container = job->spec.container;
	if (!image_is_file(container->image))
		return 0;
	int r = image_resolve(job);
	if (r == 0 && !text_equal(job->digest, container->digest))
		return error_set(&job->err, -EIO, "here it is %.19s, and this version of the service runs %.19s",
				 job->digest, container->digest);
	return r;
}

static int unpack(struct job *job, const char *scratch)
{
	AUTO_FREE char *layout = xasprintf("%s/layout", scratch);
	AUTO_FREE char *destination = xasprintf("oci:%s:image", layout);
	AUTO_FREE char *rootfs = xasprintf("%s/rootfs", scratch);
	const char *umoci[] = { "umoci", "raw", "unpack", "--image", destination + strlen("oci:"), rootfs, NULL };
	/* The configuration is read from the source, since the copy drops Docker's health check. */
	AUTO_BUFFER struct buffer config = { 0 };
	bool failed = run_skopeo(job, "--config", NULL, &config) ||
		      small_file_write(scratch, CONFIG_FILE, buffer_view(&config), &job->err) ||
		      run_skopeo(job, "--remove-signatures", destination, NULL) || check_file_digest(job) ||
		      program_run(umoci, (struct bytes){ 0 }, NULL, &job->err);
	directory_remove(layout);
	return failed ? -EIO : 0;
}

int image_fetch(struct job *job)
{
	AUTO_FREE char *directory = image_directory(job->data_dir, job->spec.container->digest);
	AUTO_FREE char *scratch = NULL;
	bool failed = scratch_make(job->data_dir, &scratch, &job->err) || unpack(job, scratch) ||
		      scratch_publish(scratch, directory, &job->err);
	directory_remove(scratch);
	return failed ? -EIO : 0;
}

int image_read_config(const char *directory, json_t **ret, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/" CONFIG_FILE, directory);
	json_error_t why;
	json_auto_t *whole = json_load_file(path, 0, &why);
	if (!whole)
		return error_set(err, -EIO, "cannot read its image's configuration: %s", why.text);
	*ret = json_incref(json_object_get(whole, "config"));
	return 0;
}

int image_open(const char *directory, const char *path)
{
	AUTO_FREE char *rootfs = xasprintf("%s/rootfs", directory);
	AUTO_CLOSE int root = open(rootfs, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	long fd;
	do /* the kernel gives EAGAIN if any rename races with resolving a ".." */
		fd = syscall(SYS_openat2, root, path, &how, sizeof(how));
	while (fd < 0 && errno == EAGAIN);
	return (int)fd;
}

void images_collect(const char *data_dir, const string_array *used)
{
	AUTO_FREE char *all = xasprintf("%s/" IMAGES_DIRECTORY, data_dir);
	AUTO(string_array_clear) string_array names = { 0 };
	directory_list(all, &names);
	ARRAY_EACH(name, &names) {
		AUTO_FREE char *digest = xasprintf(DIGEST_PREFIX "%s", *name);
		AUTO_FREE char *directory = image_directory(data_dir, digest);
		struct stat status;
		struct error err;
		time_t idle_s = stat(directory, &status) == 0 ? time(NULL) - status.st_mtime : 0;
		if (text_listed(used, digest) && idle_s > TOUCHED_EVERY_S)
			utimensat(AT_FDCWD, directory, NULL, 0);
		else if (idle_s > KEPT_UNUSED_S && trash_put(data_dir, directory, &err) < 0)
			log_warning("%s", err.message);
	}
}
