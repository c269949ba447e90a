#include "agent/container/pull/skopeo.h"

#include <sys/stat.h>

#include "agent/base/programs.h"
#include "agent/container/pull/logins.h"
#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/model/network.h"

/* A file shows no progress while skopeo decompresses or searches it, so it gets one long deadline. */
enum { DEFAULT_TIMEOUT_MS = 60 * 1000, FILE_TIMEOUT_MS = 3600 * 1000 };

static uint64_t timeout_ms = DEFAULT_TIMEOUT_MS;

struct transfer {
	struct job *job;
	const char *layout; /* NULL if nothing is copied */
	uint64_t had_bytes, changed_ms;
};

void skopeo_set_timeout(uint64_t ms)
{
	timeout_ms = ms ?: DEFAULT_TIMEOUT_MS;
}

/* Whether the image's registry is on loopback. As in Docker, such a registry needs no TLS. */
static bool is_on_loopback(const char *image)
{
	AUTO_FREE char *host = xstrndup(image, strcspn(image, ":/"));
	uint32_t address;
	return strchr(image, '/') && (text_equal(host, "localhost") || text_after(image, "[::1]") ||
				      (ipv4_parse(host, &address) && ipv4_is_loopback(address)));
}

/* Returns the image's name as skopeo takes it. An image in a file cannot be selected by digest. */
static char *source_of(const char *image, const char *digest)
{
	if (image_is_file(image))
		return xstrdup(image);
	if (!digest)
		return xasprintf("docker://%s", image);
	const char *base = strrchr(image, '/') ?: image;
	return xasprintf("docker://%.*s@%s", (int)(base - image) + (int)strcspn(base, ":@"), image, digest);
}

static uint64_t bytes_in(const char *layout, const char *part)
{
	AUTO_FREE char *directory = xasprintf("%s/%s", layout, part);
	AUTO(string_array_clear) string_array names = { 0 };
	directory_list(directory, &names);
	uint64_t sum = 0;
	ARRAY_EACH(name, &names) {
		AUTO_FREE char *path = xasprintf("%s/%s", directory, *name);
		struct stat status;
		sum += stat(path, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
	}
	return sum;
}

/* skopeo writes a blob at the top of the layout, and moves it when it is whole. This order never counts one twice. */
static uint64_t bytes_copied(const char *layout)
{
	uint64_t whole = layout ? bytes_in(layout, "blobs/sha256") : 0;
	return layout ? whole + bytes_in(layout, ".") : 0;
}

static int watch_work(void *data, struct error *err)
{
	struct job *job = data;
	job->pull.moved_ms = clock_monotonic_ms();
	return job_check_wanted(job);
}

static int watch_transfer(void *data, struct error *err)
{
	struct transfer *transfer = data;
	struct job *job = transfer->job;
	uint64_t now_ms = clock_monotonic_ms(), bytes = bytes_copied(transfer->layout);
	if (bytes > transfer->had_bytes + job->pull.done_bytes) {
		job->pull.done_bytes = bytes - transfer->had_bytes;
		job->pull.moved_ms = transfer->changed_ms = now_ms;
	}
	bool is_file = image_is_file(job->spec.container->image);
	uint64_t most_ms = is_file ? FILE_TIMEOUT_MS : timeout_ms;
	if (now_ms - transfer->changed_ms >= most_ms)
		return error_set(err, -ETIMEDOUT, "the %s sent nothing for %s", is_file ? "file" : "registry",
				 duration_text(most_ms).text);
	return job_check_wanted(job);
}

static bool mentions(const char *message, const char *phrases)
{
	AUTO(string_array_clear) string_array all = { 0 };
	text_split(phrases, "|", &all);
	ARRAY_EACH(phrase, &all)
		if (strcasestr(message, *phrase))
			return true;
	return false;
}

/* skopeo has one exit status for every failure, so only its words tell a refusal from an outage. */
static int explain_failure(struct job *job, const char *source, const struct login *login)
{
	struct error said = job->err;
	/* It begins with the step that failed and the image's name, which the task's message has already. */
	const char *name = strstr(said.message, source), *rest = name ? strstr(name, ": ") : NULL;
	const char *cause = rest ? rest + 2 : said.message;
	if (login->advice && mentions(cause, "unauthorized|authentication required|denied:|is denied|403 (forbidden)|"
					     "invalid username|error getting credentials")) {
		job->refusal = IMAGE_UNAUTHORIZED;
		return error_set(&job->err, -EACCES, "%.300s; %s", cause, login->advice);
	}
	job->refusal = mentions(cause, "manifest unknown|name unknown") ? IMAGE_UNKNOWN : IMAGE_NOT_REFUSED;
	return error_set(&job->err, job->refusal == IMAGE_UNKNOWN ? -EACCES : -EIO, "%s", cause);
}

static int run_skopeo(struct job *job, const char *digest, const char *layout, const char *flag, struct buffer *output)
{
	const char *image = job->spec.container->image;
	AUTO(login_clear) struct login login = { 0 };
	if (login_choose(job, &login, &job->err) < 0)
		return -EACCES;
	AUTO_FREE char *source = source_of(image, digest);
	AUTO_FREE char *destination = layout ? xasprintf("oci:%s:image", layout) : NULL;
	AUTO_ARRAY ARRAY(const char *) words = { 0 };
	ARRAY_PUSH(&words, "skopeo");
	ARRAY_PUSH(&words, layout ? "copy" : "inspect");
	ARRAY_PUSH(&words, flag);
	if (layout) {
		ARRAY_PUSH(&words, "--quiet");
		ARRAY_PUSH(&words, "--remove-signatures");
	}
	if (is_on_loopback(image))
		ARRAY_PUSH(&words, layout ? "--src-tls-verify=false" : "--tls-verify=false");
	if (login.file)
		ARRAY_PUSH(&words, "--authfile=/proc/self/fd/0");
	ARRAY_PUSH(&words, source);
	ARRAY_PUSH(&words, destination);
	ARRAY_PUSH(&words, NULL);
	struct transfer transfer = { job, layout, bytes_copied(layout), clock_monotonic_ms() };
	struct bytes input = { (uint8_t *)login.file, strlen(text_or(login.file, "")) };
	int r = program_run_watched(watch_transfer, &transfer, words.items, input, output, &job->err);
	return r == -EIO ? explain_failure(job, source, &login) : r;
}

int skopeo_read_manifest(struct job *job, const char *digest, struct buffer *ret)
{
	return run_skopeo(job, digest, NULL, "--raw", ret);
}

int skopeo_read_config(struct job *job, const char *digest, struct buffer *ret)
{
	return run_skopeo(job, digest, NULL, "--config", ret);
}

int skopeo_copy(struct job *job, const char *digest, const char *layout, bool converts)
{
	return run_skopeo(job, digest, layout, converts ? "--format=oci" : "--preserve-digests", NULL);
}

int pull_run(struct job *job, const char *const *arguments)
{
	return program_run_watched(watch_work, job, arguments, (struct bytes){ 0 }, NULL, &job->err);
}
