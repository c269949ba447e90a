/*
 * umoci can only apply layers to a whole file tree. So it is given an overlay of the layers beneath, and the kernel
 * collects the difference, with its whiteouts, in the upper directory. That directory is the unpacked layer.
 */
#include "agent/container/pull/unpack.h"

#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/container/images.h"
#include "agent/container/pull/skopeo.h"
#include "agent/container/scratch.h"
#include "agent/launch/task_files.h"
#include "proto/base/files.h"
#include "proto/base/text.h"

#define MEDIA_TYPE "application/vnd.oci.image."

static char *layer_directory(const char *data_dir, const struct layer *layer)
{
	return xasprintf("%s/" LAYERS_DIRECTORY "/%s", data_dir, layer->id);
}

bool layer_exists(const char *data_dir, const struct layer *layer)
{
	AUTO_FREE char *directory = layer_directory(data_dir, layer);
	AUTO_FREE char *files = xasprintf("%s/" LAYER_FILES, directory);
	return file_exists(files);
}

/* Returns the end of the archive's media type. Manifests often state a wrong one, so it goes by the first bytes. */
static const char *compression_of(const char *archive)
{
	AUTO_CLOSE int fd = open(archive, O_RDONLY | O_CLOEXEC);
	uint8_t start[4] = { 0 };
	if (read(fd, start, sizeof(start)) < 0)
		return "";
	bool is_skippable_frame = (start[0] & 0xf0) == 0x50 && memcmp(start + 1, "\x2a\x4d\x18", 3) == 0;
	if (is_skippable_frame || memcmp(start, "\x28\xb5\x2f\xfd", 4) == 0)
		return "+zstd";
	return memcmp(start, "\x1f\x8b", 2) == 0 ? "+gzip" : "";
}

/* Writes a JSON blob, and returns its descriptor or NULL. It takes ownership of `content`. */
static json_t *add_json_blob(const char *layout, const char *kind, json_t *content, struct error *err)
{
	AUTO_FREE char *text = must_have(json_dumps(content, JSON_COMPACT));
	json_decref(content);
	AUTO_FREE char *digest = content_digest((struct bytes){ (uint8_t *)text, strlen(text) });
	AUTO_FREE char *name = layout_blob(".", digest);
	if (small_file_write_text(layout, name, text, err) < 0)
		return NULL;
	return json_pack("{s:s+,s:s,s:I}", "mediaType", MEDIA_TYPE, kind, "digest", digest, "size",
			 (json_int_t)strlen(text));
}

/* Makes an OCI layout whose one image has only this archive, since that is all that umoci and skopeo take. */
static int wrap(const char *layout, const char *archive, const char *digest, const char *diff_id, struct error *err)
{
	AUTO_FREE char *blobs = xasprintf("%s/blobs/sha256", layout);
	AUTO_FREE char *blob = layout_blob(layout, digest);
	struct stat status;
	if (directory_make(blobs, err) < 0)
		return -EIO;
	if (stat(archive, &status) < 0 || link(archive, blob) < 0)
		return error_errno(err, "cannot find the layer %.19s", digest);
	json_auto_t *config = add_json_blob(
		layout, "config.v1+json",
		json_pack("{s:s,s:{s:s,s:[s]}}", "os", "linux", "rootfs", "type", "layers", "diff_ids", diff_id), err);
	json_auto_t *manifest = config ? add_json_blob(layout, "manifest.v1+json",
						       json_pack("{s:i,s:O,s:[{s:s+,s:s,s:I}]}", "schemaVersion", 2,
								 "config", config, "layers", "mediaType",
								 MEDIA_TYPE "layer.v1.tar", compression_of(archive),
								 "digest", digest, "size", (json_int_t)status.st_size),
						       err)
				       : NULL;
	if (!manifest)
		return -EIO;
	json_object_set_new(manifest, "annotations", json_pack("{s:s}", "org.opencontainers.image.ref.name", "layer"));
	json_auto_t *index = json_pack("{s:i,s:[O]}", "schemaVersion", 2, "manifests", manifest);
	AUTO_FREE char *text = must_have(json_dumps(index, JSON_COMPACT));
	return small_file_write_text(layout, "index.json", text, err)
		       ?: small_file_write_text(layout, "oci-layout", "{\"imageLayoutVersion\":\"1.0.0\"}", err);
}

/* Makes the layout that umoci reads. It knows only gzip, so skopeo decompresses zstd first. */
static int prepare_layout(struct job *job, const struct unpacking *unpacking, const char *scratch, const char *layout)
{
	const char *blob = unpacking->layer->blob, *diff_id = unpacking->diff_id;
	if (!text_equal(compression_of(unpacking->archive), "+zstd"))
		return wrap(layout, unpacking->archive, blob, diff_id, &job->err);
	AUTO_FREE char *source = xasprintf("oci:%s/compressed", scratch);
	AUTO_FREE char *destination = xasprintf("dir:%s/plain", scratch);
	AUTO_FREE char *plain = xasprintf("%s/plain/%s", scratch, diff_id + strlen(DIGEST_PREFIX));
	/* The node's policy has judged the image already, when it was pulled. */
	const char *skopeo[] = { "skopeo", "--insecure-policy", "copy", "--quiet", "--dest-decompress",
				 source,   destination,         NULL };
	return wrap(source + strlen("oci:"), unpacking->archive, blob, diff_id, &job->err)
		       ?: pull_run(job, skopeo) ?: wrap(layout, plain, diff_id, diff_id, &job->err);
}

static int run_umoci(struct job *job, const char *layout, const char *target)
{
	AUTO_FREE char *image = xasprintf("%s:layer", layout);
	return pull_run(job,
			(const char *[]){ "umoci", "--log=error", "raw", "unpack", "--image", image, target, NULL });
}

static int unpack_on_overlay(struct job *job, const struct unpacking *unpacking, const char *scratch,
			     const char *layout)
{
	AUTO_FREE char *lower = NULL;
	if (image_link_lowest(unpacking->image, unpacking->index, scratch, &lower, &job->err) < 0)
		return -EIO;
	/* These features would make the upper directory depend on this very mount. */
	AUTO_FREE char *options = xasprintf(
		"%s,upperdir=layer/" LAYER_FILES ",workdir=work,index=off,metacopy=off,redirect_dir=off", lower);
	AUTO_FREE char *unsynced = xasprintf("%s,volatile", options);
	AUTO_FREE char *merged = xasprintf("%s/merged", scratch);
	if (thread_unshare_mounts(scratch) < 0 || mkdir("work", 0700) < 0 || mkdir("merged", 0700) < 0 ||
	    (mount("overlay", merged, "overlay", 0, unsynced) < 0 &&
	     mount("overlay", merged, "overlay", 0, options) < 0))
		return error_errno(&job->err, "cannot mount an overlay on the layers beneath");
	int r = run_umoci(job, layout, merged);
	umount2(merged, MNT_DETACH);
	return r;
}

static uint64_t disk_usage(char *path)
{
	FTS *walk = fts_open((char *[]){ path, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	uint64_t bytes = 0;
	for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_F)
			bytes += (uint64_t)entry->fts_statp->st_blocks * 512 / MAX(entry->fts_statp->st_nlink, 1u);
		else if (entry->fts_info == FTS_D)
			bytes += (uint64_t)entry->fts_statp->st_blocks * 512;
	}
	if (walk)
		fts_close(walk);
	return bytes;
}

static int unpack_in(struct job *job, const struct unpacking *unpacking, const char *scratch)
{
	AUTO_FREE char *layout = xasprintf("%s/layout", scratch);
	AUTO_FREE char *made = xasprintf("%s/layer", scratch);
	AUTO_FREE char *files = xasprintf("%s/" LAYER_FILES, made);
	int r = prepare_layout(job, unpacking, scratch, layout) ?: directory_make(made, &job->err);
	if (r == 0 && (mkdir(files, 0755) < 0 || chmod(files, 0755) < 0))
		r = error_errno(&job->err, "cannot make %s", files);
	if (r == 0)
		r = unpacking->index == 0 ? run_umoci(job, layout, files)
					  : unpack_on_overlay(job, unpacking, scratch, layout);
	if (r < 0)
		return r;
	/* Remove the decompressed archive now, or the sync would write it to the disk. */
	AUTO_FREE char *plain = xasprintf("%s/plain", scratch);
	directory_remove(plain);
	directory_remove(layout);
	AUTO_FREE char *size = xasprintf("%" PRIu64, disk_usage(files));
	AUTO_FREE char *directory = layer_directory(job->data_dir, unpacking->layer);
	/* Someone may have deleted the files alone. Then what is left of the layer would be in the way. */
	AUTO_FREE char *old_size = xasprintf("%s/" LAYER_SIZE_FILE, directory);
	if (!layer_exists(job->data_dir, unpacking->layer))
		unlink(old_size);
	return small_file_write_text(made, LAYER_SIZE_FILE, size, &job->err)
		       ?: scratch_publish(made, directory, &job->err);
}

int layer_unpack(struct job *job, const struct unpacking *unpacking)
{
	AUTO_FREE char *scratch = NULL;
	int r = scratch_make(job->data_dir, &scratch, &job->err) ?: unpack_in(job, unpacking, scratch);
	directory_remove(scratch);
	return r < 0 ? error_prefix(&job->err, r, "layer %zu", unpacking->index + 1) : 0;
}
