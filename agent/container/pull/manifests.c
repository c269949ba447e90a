#include "agent/container/pull/manifests.h"

#include <sys/utsname.h>

#include "agent/container/images.h"
#include "proto/base/files.h"
#include "proto/base/json.h"
#include "proto/base/text.h"

/* The overlay's options must fit a page. Docker stops at 125 layers. */
enum { MOST_LAYERS = 300 };

/* What each kind of machine runs, as ARCHITECTURE/VARIANT, the best first. The last column is QEMU's name for it. */
static const struct machine {
	const char *kernel_name, *platforms, *emulator;
} machines[] = {
	{ "x86_64", "amd64/ amd64/v1 386/ amd64/v2 amd64/v3 amd64/v4", "x86_64" },
	{ "aarch64", "arm64/ arm64/v8 arm/v8 arm/v7 arm/ arm/v6 arm/v5", "aarch64" },
	{ "armv7l", "arm/v7 arm/ arm/v6 arm/v5", "arm" },
	{ "armv8l", "arm/v8 arm/v7 arm/ arm/v6 arm/v5", "arm" },
	{ "armv6l", "arm/v6 arm/ arm/v5", "arm" },
	{ "i686", "386/", "i386" },
	{ "loongarch64", "loong64/", "loongarch64" },
};

static const char *text_at(const json_t *object, const char *key)
{
	return text_or(member_text(object, key), "");
}

void layers_clear(layer_array *layers)
{
	ARRAY_EACH(layer, layers) {
		free(layer->blob);
		free(layer->id);
	}
	array_clear(layers);
}

int manifest_read_layers(const json_t *manifest, layer_array *ret, struct error *err)
{
	json_t *entry, *entries = json_object_get(manifest, "layers");
	if (!json_is_object(json_object_get(manifest, "config")))
		return error_set(err, -EINVAL, "its manifest is not that of a container image");
	if (json_array_size(entries) > MOST_LAYERS)
		return error_set(err, -EINVAL, "it has %zu layers, and at most %d can be mounted",
				 json_array_size(entries), MOST_LAYERS);
	size_t index;
	json_array_foreach(entries, index, entry) {
		const char *blob = text_at(entry, "digest");
		json_int_t size = json_integer_value(json_object_get(entry, "size"));
		if (!digest_is_valid(blob))
			return error_set(err, -EINVAL, "layer %zu of its manifest has no SHA-256 digest", index + 1);
		AUTO_FREE char *chain = xasprintf("%s %s", index > 0 ? ret->items[index - 1].id : "", blob);
		AUTO_FREE char *id = content_digest((struct bytes){ (uint8_t *)chain, strlen(chain) });
		ARRAY_PUSH(ret, ((struct layer){ xstrdup(blob), (uint64_t)MAX(size, 0),
						 xstrdup(id + strlen(DIGEST_PREFIX)) }));
	}
	return 0;
}

bool manifest_is_index(const json_t *manifest)
{
	return json_is_array(json_object_get(manifest, "manifests"));
}

static void list_own_platforms(string_array *ret)
{
	struct utsname system;
	uname(&system);
	for (size_t i = 0; i < COUNT_OF(machines); i++)
		if (text_equal(system.machine, machines[i].kernel_name))
			text_split(machines[i].platforms, " ", ret);
	if (ret->count == 0)
		ARRAY_PUSH(ret, xasprintf("%s/", system.machine));
}

static int refuse(const char *offered, const string_array *own, struct error *err)
{
	return error_set(err, -ENOEXEC, "it is built for %.200s, and this node is linux/%.*s", offered,
			 (int)strcspn(own->items[0], "/"), own->items[0]);
}

static void write_platform(const json_t *platform, struct buffer *out)
{
	const char *variant = text_at(platform, "variant");
	buffer_separate(out, ", ");
	buffer_printf(out, "%s/%s%s%s", text_or(text_at(platform, "os"), "linux"), text_at(platform, "architecture"),
		      *variant ? "/" : "", variant);
}

static void add_platform(const json_t *platform, string_array *list)
{
	if (!*text_at(platform, "architecture") || text_equal(text_at(platform, "os"), "unknown"))
		return;
	struct buffer text = { 0 };
	write_platform(platform, &text);
	ARRAY_PUSH(list, buffer_take_text(&text));
}

void platforms_list(const json_t *index_or_config, string_array *ret)
{
	const json_t *entries = json_object_get(index_or_config, "manifests");
	for (size_t i = 0; i < json_array_size(entries); i++)
		add_platform(json_object_get(json_array_get(entries, i), "platform"), ret);
	add_platform(index_or_config, ret);
}

static bool is_for_linux(const json_t *platform)
{
	return text_equal(text_or(text_at(platform, "os"), "linux"), "linux");
}

/* Lower is better, and SIZE_MAX will not run. An entry that names no platform is for any. */
static size_t rank(const json_t *platform, const string_array *own)
{
	AUTO_FREE char *name = xasprintf("%s/%s", text_at(platform, "architecture"), text_at(platform, "variant"));
	for (size_t i = 0; is_for_linux(platform) && i < own->count; i++)
		if (text_equal(own->items[i], name))
			return i;
	return platform ? SIZE_MAX : own->count;
}

int index_choose(const json_t *index, const char **ret, struct error *err)
{
	AUTO(string_array_clear) string_array own = { 0 };
	AUTO_BUFFER struct buffer offered = { 0 };
	list_own_platforms(&own);
	size_t at, best = SIZE_MAX;
	json_t *entry, *entries = json_object_get(index, "manifests");
	json_array_foreach(entries, at, entry) {
		const json_t *platform = json_object_get(entry, "platform");
		if (!text_equal(text_at(platform, "os"), "unknown")) /* an attestation */
			write_platform(platform, &offered);
		if (rank(platform, &own) < best && digest_is_valid(text_at(entry, "digest"))) {
			best = rank(platform, &own);
			*ret = text_at(entry, "digest");
		}
	}
	return best == SIZE_MAX ? refuse(text_or(buffer_text(&offered), "no platform"), &own, err) : 0;
}

static bool is_emulated(const char *architecture)
{
	AUTO_FREE char *prefix = xasprintf("%s/", architecture);
	const char *emulator = architecture;
	for (size_t i = 0; i < COUNT_OF(machines); i++)
		if (text_after(machines[i].platforms, prefix))
			emulator = machines[i].emulator;
	AUTO_FREE char *path = xasprintf("/proc/sys/fs/binfmt_misc/qemu-%s", emulator);
	return !strchr(emulator, '/') && file_exists(path);
}

int config_check_platform(const json_t *config, struct error *err)
{
	AUTO(string_array_clear) string_array own = { 0 };
	list_own_platforms(&own);
	const char *architecture = text_at(config, "architecture");
	struct utsname system;
	uname(&system);
	AUTO_FREE char *prefix = xasprintf("%s/", architecture);
	bool runs = !*architecture || text_equal(architecture, system.machine) || is_emulated(architecture);
	ARRAY_EACH(platform, &own)
		runs |= text_after(*platform, prefix) != NULL;
	if (runs && is_for_linux(config))
		return 0;
	AUTO_BUFFER struct buffer offered = { 0 };
	write_platform(config, &offered);
	return refuse(buffer_text(&offered), &own, err);
}

char *layout_blob(const char *layout, const char *digest)
{
	return xasprintf("%s/blobs/sha256/%s", layout, digest + strlen(DIGEST_PREFIX));
}

json_t *layout_read(const char *layout, const json_t *descriptor)
{
	const char *digest = text_at(descriptor, "digest");
	AUTO_FREE char *path = digest_is_valid(digest) ? layout_blob(layout, digest) : NULL;
	return path ? json_load_file(path, 0, NULL) : NULL;
}

json_t *layout_read_manifest(const char *layout)
{
	AUTO_FREE char *path = xasprintf("%s/index.json", layout);
	json_auto_t *index = json_load_file(path, 0, NULL);
	return layout_read(layout, json_array_get(json_object_get(index, "manifests"), 0));
}
