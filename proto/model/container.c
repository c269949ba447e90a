#include "proto/model/container.h"

#include <strings.h>
#include <sys/resource.h>

#include "proto/base/text.h"
#include "proto/model/host_name.h"
#include "proto/model/privileges.h"
#include "proto/model/setting.h"
#include "proto/model/template.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define NAME_LETTERS LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
enum { DIGEST_DIGITS = 64, MOST_MOUNTS = 256 };

const struct enum_name mount_kind_names[] = {
	{ MOUNT_VOLUME, "volume" }, { MOUNT_BIND, "bind" }, { MOUNT_TMPFS, "tmpfs" }, { 0 }
};

const struct enum_name namespace_mode_names[] = { { NAMESPACE_PRIVATE, "private" },
						  { NAMESPACE_HOST, "host", .since = CLUSTER_1_1 },
						  { 0 } };

const struct enum_name docker_api_names[] = { { DOCKER_API_DEFAULT, "default" },
					      { DOCKER_API_DISCOVERY, "discovery", .since = CLUSTER_1_1 },
					      { DOCKER_API_READ_ONLY, "read-only", .since = CLUSTER_1_1 },
					      { DOCKER_API_ADMIN, "admin", .since = CLUSTER_1_1 },
					      { DOCKER_API_HOST, "host", .since = CLUSTER_1_1 },
					      { 0 } };

const char *const capability_names[] = { "CHOWN",
					 "DAC_OVERRIDE",
					 "DAC_READ_SEARCH",
					 "FOWNER",
					 "FSETID",
					 "KILL",
					 "SETGID",
					 "SETUID",
					 "SETPCAP",
					 "LINUX_IMMUTABLE",
					 "NET_BIND_SERVICE",
					 "NET_BROADCAST",
					 "NET_ADMIN",
					 "NET_RAW",
					 "IPC_LOCK",
					 "IPC_OWNER",
					 "SYS_MODULE",
					 "SYS_RAWIO",
					 "SYS_CHROOT",
					 "SYS_PTRACE",
					 "SYS_PACCT",
					 "SYS_ADMIN",
					 "SYS_BOOT",
					 "SYS_NICE",
					 "SYS_RESOURCE",
					 "SYS_TIME",
					 "SYS_TTY_CONFIG",
					 "MKNOD",
					 "LEASE",
					 "AUDIT_WRITE",
					 "AUDIT_CONTROL",
					 "SETFCAP",
					 "MAC_OVERRIDE",
					 "MAC_ADMIN",
					 "SYSLOG",
					 "WAKE_ALARM",
					 "BLOCK_SUSPEND",
					 "AUDIT_READ",
					 "PERFMON",
					 "BPF",
					 "CHECKPOINT_RESTORE",
					 NULL };
static const char *const default_capabilities[] = { "CHOWN",   "DAC_OVERRIDE", "FSETID",           "FOWNER",
						    "MKNOD",   "NET_RAW",      "SETGID",           "SETUID",
						    "SETFCAP", "SETPCAP",      "NET_BIND_SERVICE", "SYS_CHROOT",
						    "KILL",    "AUDIT_WRITE" };
#define ALL_CAPABILITIES ((UINT64_C(1) << (COUNT_OF(capability_names) - 1)) - 1)

/* Returns the bit of one capability, every bit for ALL, or 0 for an unknown name. */
static uint64_t capability_bits(const char *name)
{
	name += strncasecmp(name, "CAP_", 4) == 0 ? 4 : 0;
	for (size_t i = 0; capability_names[i]; i++)
		if (strcasecmp(name, capability_names[i]) == 0)
			return UINT64_C(1) << i;
	return strcasecmp(name, "ALL") == 0 ? ALL_CAPABILITIES : 0;
}

uint64_t capabilities_of(const string_array *names)
{
	uint64_t bits = 0;
	ARRAY_EACH(name, names)
		bits |= capability_bits(*name);
	return bits;
}

uint64_t container_capabilities(const struct container *container)
{
	if (container->privileged)
		return ALL_CAPABILITIES;
	uint64_t added = capabilities_of(&container->cap_add), dropped = capabilities_of(&container->cap_drop),
		 usual = 0;
	for (size_t i = 0; i < COUNT_OF(default_capabilities); i++)
		usual |= capability_bits(default_capabilities[i]);
	return added == ALL_CAPABILITIES ? added & ~dropped : (usual & ~dropped) | added;
}

bool digest_is_valid(const char *digest)
{
	const char *digits = text_after(text_or(digest, ""), DIGEST_PREFIX);
	return digits && strlen(digits) == DIGEST_DIGITS && strspn(digits, "0123456789abcdef") == DIGEST_DIGITS;
}

bool image_is_file(const char *image)
{
	return text_after(image, "oci:/") || text_after(image, "docker-archive:/");
}

bool mount_is_named_volume(const struct container_mount *mount)
{
	return mount->type == MOUNT_VOLUME && !text_is_empty(mount->source);
}

bool mount_is_node_volume(const struct container_mount *mount)
{
	return mount_is_named_volume(mount) && !mount->storage;
}

bool mount_is_docker_socket(const struct container_mount *mount)
{
	AUTO(string_array_clear) string_array parts = { 0 };
	if (mount->type == MOUNT_BIND)
		text_split(text_or(mount->source, ""), "/", &parts);
	return parts.count > 0 && text_equal(parts.items[parts.count - 1], "docker.sock");
}

bool container_mounts_docker_socket(const struct container *container)
{
	for (size_t i = 0; container && i < container->mounts.count; i++)
		if (mount_is_docker_socket(&container->mounts.items[i]))
			return true;
	return false;
}

bool container_has_own_socket(const struct container *container)
{
	return container && container->docker_api != DOCKER_API_DEFAULT && container->docker_api != DOCKER_API_HOST &&
	       container_mounts_docker_socket(container);
}

static int subpath_check(const char *subpath, struct error *err)
{
	AUTO(string_array_clear) string_array parts = { 0 };
	text_split(subpath, "/", &parts);
	if (!*subpath || *subpath == '/' || text_listed(&parts, ".."))
		return error_set(err, -EINVAL, "expected a relative path within the volume, without .., not \"%.80s\"",
				 subpath);
	return 0;
}

static int compare_ulimits(const void *a, const void *b)
{
	return strcmp(((const struct ulimit *)a)->name, ((const struct ulimit *)b)->name);
}

void ulimits_set(ulimit_array *limits, const char *name, uint64_t soft, uint64_t hard)
{
	struct ulimit *limit = NULL;
	ARRAY_EACH(each, limits)
		limit = text_equal(each->name, name) ? each : limit;
	limit = limit ?: ARRAY_ADD(limits);
	*limit = (struct ulimit){ limit->name ?: xstrdup(name), soft, hard };
	ARRAY_SORT(limits, compare_ulimits);
}

static bool is_absolute(const char *path)
{
	return text_or(path, "")[0] == '/';
}

static int check_mount(const void *object, struct flaw *flaw)
{
	const struct container_mount *mount = object;
	if (!is_absolute(mount->target) || mount->target[strspn(mount->target, "/")] == '\0')
		return flaw_in(flaw, NULL, "expected the target to be an absolute path other than /, not \"%.80s\"",
			       text_or(mount->target, ""));
	if (mount->type == MOUNT_BIND && !is_absolute(mount->source))
		return flaw_in(flaw, NULL, "expected the source to be an absolute path on the node, not \"%.80s\"",
			       text_or(mount->source, ""));
	if (mount->type == MOUNT_TMPFS && !text_is_empty(mount->source))
		return flaw_in(flaw, NULL, "a tmpfs has no source");
	if (mount->type != MOUNT_VOLUME && (mount->storage || mount->subpath))
		return flaw_in(flaw, NULL, "only a volume has driver_opts or a subpath");
	if (mount->subpath && subpath_check(mount->subpath, &flaw->err) < 0)
		return error_prefix(&flaw->err, -EINVAL, "subpath");
	if (labels_check(&mount->labels, &flaw->err) < 0)
		return error_prefix(&flaw->err, -EINVAL, "labels");
	/* A name with a template is checked on the node, after it has been expanded. */
	if (mount_is_named_volume(mount) && !strstr(mount->source, "{{"))
		return name_check("volume", mount->source, &flaw->err);
	return template_check(mount->source, &flaw->err);
}

static const struct field container_mount_fields[] = {
	FIELD(container_mount, 1, type, KIND_ENUM, .names = mount_kind_names),
	FIELD(container_mount, 2, source, KIND_STRING, .optional = true),
	FIELD(container_mount, 3, target, KIND_STRING),
	FIELD(container_mount, 4, read_only, KIND_BOOL),
	FIELD(container_mount, 5, no_copy, KIND_BOOL),
	FIELD(container_mount, 6, creates_source, KIND_BOOL),
	FIELD(container_mount, 7, follows_host, KIND_BOOL),
	FIELD(container_mount, 8, options, KIND_STRING, .array = true),
	FIELD(container_mount, 9, has_data, KIND_BOOL),
	FIELD_AS(container_mount, 10, storage, "driver_opts", KIND_STRUCT, .optional = true, .schema = &storage_schema,
		 .since = CLUSTER_1_1),
	FIELD(container_mount, 11, subpath, KIND_STRING, .optional = true, .since = CLUSTER_1_1),
	FIELD(container_mount, 12, labels, KIND_STRUCT, .array = true, .schema = &label_schema, .since = CLUSTER_1_1,
	      .advisory = true),
};
const struct schema container_mount_schema = SCHEMA(container_mount, container_mount_fields, .check = check_mount);

int ulimit_resource(const char *name)
{
	static const char *const names[] = {
		[RLIMIT_AS] = "as",           [RLIMIT_CORE] = "core",         [RLIMIT_CPU] = "cpu",
		[RLIMIT_DATA] = "data",       [RLIMIT_FSIZE] = "fsize",       [RLIMIT_LOCKS] = "locks",
		[RLIMIT_MEMLOCK] = "memlock", [RLIMIT_MSGQUEUE] = "msgqueue", [RLIMIT_NICE] = "nice",
		[RLIMIT_NOFILE] = "nofile",   [RLIMIT_NPROC] = "nproc",       [RLIMIT_RSS] = "rss",
		[RLIMIT_RTPRIO] = "rtprio",   [RLIMIT_RTTIME] = "rttime",     [RLIMIT_SIGPENDING] = "sigpending",
		[RLIMIT_STACK] = "stack"
	};
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (text_equal(names[i], name))
			return (int)i;
	return -1;
}

static int check_ulimit(const void *object, struct flaw *flaw)
{
	const struct ulimit *limit = object;
	if (limit->soft > limit->hard)
		return flaw_in(flaw, NULL, "the soft limit of %.80s is above its hard limit", text_or(limit->name, ""));
	if (ulimit_resource(limit->name) >= 0)
		return 0;
	return flaw_in(flaw, NULL, "expected a limit such as nofile or memlock, not \"%.80s\"",
		       text_or(limit->name, ""));
}

static const struct field ulimit_fields[] = {
	FIELD(ulimit, 1, name, KIND_STRING),
	FIELD(ulimit, 2, soft, KIND_U64),
	FIELD(ulimit, 3, hard, KIND_U64),
};
const struct schema ulimit_schema = SCHEMA(ulimit, ulimit_fields, .check = check_ulimit);

static int check_device_node(const void *object, struct flaw *flaw)
{
	const struct device_node *device = object;
	if (!is_absolute(device->source) || !is_absolute(device->target))
		return flaw_in(flaw, NULL, "expected a device's absolute path, not \"%.80s\"",
			       text_or(is_absolute(device->source) ? device->target : device->source, ""));
	if (text_is_empty(device->permissions) || device->permissions[strspn(device->permissions, "rwm")])
		return flaw_in(flaw, NULL, "expected permissions made of r, w and m");
	return 0;
}

static const struct field device_node_fields[] = {
	FIELD(device_node, 1, source, KIND_STRING),
	FIELD(device_node, 2, target, KIND_STRING),
	FIELD(device_node, 3, permissions, KIND_STRING),
};
const struct schema device_node_schema = SCHEMA(device_node, device_node_fields, .check = check_device_node);

bool image_name_is_valid(const char *image)
{
	size_t length = strspn(image, NAME_LETTERS ":/[]");
	return length > 0 && !strchr("-./:", image[0]) && !strchr(":/", image[length - 1]) && !strstr(image, "//") &&
	       !strstr(image, ":.") &&
	       (image[length] == '\0' || (image[length] == '@' && digest_is_valid(image + length + 1)));
}

int capabilities_check(const string_array *names, const char *member, struct flaw *flaw)
{
	ARRAY_EACH(name, names)
		if (capability_bits(*name) == 0)
			return flaw_in(flaw, member, "expected a capability such as NET_ADMIN, or ALL, not \"%.80s\"",
				       *name);
	return 0;
}

static int check_container(const void *object, struct flaw *flaw)
{
	const struct container *container = object;
	const char *image = text_or(container->image, "");
	if (!image_is_file(image) && !image_name_is_valid(image))
		return flaw_in(flaw, "image",
			       "expected [REGISTRY/]NAME[:TAG][@DIGEST], oci:/PATH[:TAG] or docker-archive:/PATH, not "
			       "\"%.80s\"",
			       image);
	if (container->digest)
		return flaw_in(flaw, "image", "a digest belongs in the image's name, after an @");
	if (container->mounts.count > MOST_MOUNTS)
		return flaw_in(flaw, "volumes", "expected at most %d mounts", MOST_MOUNTS);
	ARRAY_EACH(mount, &container->mounts)
		for (const struct container_mount *earlier = container->mounts.items; earlier < mount; earlier++)
			if (text_equal(earlier->target, mount->target))
				return flaw_in(flaw, "volumes", "two things are mounted at %.80s",
					       text_or(mount->target, ""));
	if (capabilities_check(&container->cap_add, "cap_add", flaw) < 0 ||
	    capabilities_check(&container->cap_drop, "cap_drop", flaw) < 0)
		return -EINVAL;
	if (domain_name_check(container->domainname, &flaw->err) < 0) {
		buffer_add_text(&flaw->path, "domainname");
		return -EINVAL;
	}
	if (networking_check(container->host_networking, flaw) < 0 || security_options_check(container, flaw) < 0)
		return -EINVAL;
	return labels_check(&container->sysctls, &flaw->err);
}

static const struct field container_fields[] = {
	FIELD(container, 1, image, KIND_STRING),
	FIELD(container, 2, digest, KIND_STRING, .optional = true),
	FIELD(container, 3, has_entrypoint, KIND_BOOL),
	FIELD(container, 4, entrypoint, KIND_STRING, .array = true),
	FIELD(container, 5, cap_add, KIND_STRING, .array = true,
	      SETTING(.key = "cap_add",
		      .flag = { "cap-add", "CAPABILITY",
				"one more than Docker's defaults, or than a process's none; or ALL" })),
	FIELD(container, 6, cap_drop, KIND_STRING, .array = true,
	      SETTING(.key = "cap_drop", .flag = { "cap-drop", "CAPABILITY", "one fewer, or ALL" })),
	FIELD(container, 7, read_only, KIND_BOOL,
	      SETTING(.key = "read_only", .flag = { "read-only", .help = "the container's root cannot be written" })),
	FIELD(container, 8, init, KIND_BOOL,
	      SETTING(.key = "init", .keeps_zero = true,
		      .flag = { "init", .help = "a first process that reaps orphans and passes signals on" })),
	FIELD(container, 9, no_new_privileges, KIND_BOOL),
	FIELD(container, 10, sysctls, KIND_STRUCT, .array = true, .schema = &label_schema),
	FIELD(container, 11, ulimits, KIND_STRUCT, .array = true, .schema = &ulimit_schema),
	FIELD_AS(container, 12, mounts, "volumes", KIND_STRUCT, .array = true, .schema = &container_mount_schema),
	FIELD(container, 13, devices, KIND_STRUCT, .array = true, .schema = &device_node_schema),
	FIELD(container, 14, group_add, KIND_STRING, .array = true,
	      SETTING(.key = "group_add", .flag = { "group", "GROUP", "a further group for the container's user" })),
	FIELD(container, 15, shm_bytes, KIND_U64,
	      SETTING(.key = "shm_size", .flag = { "shm-size", .help = "the size of /dev/shm (default 64M)" })),
	/* A stack file has two keys for this, which also take -1, so proto/stack/containers.c reads them. */
	FIELD(container, 16, pids_limit, KIND_U32,
	      SETTING(.flag = { "limit-pids", .help = "at most this many threads in the container" },
		      .most = INT32_MAX)),
	FIELD(container, 17, domainname, KIND_STRING, .optional = true, .since = CLUSTER_1_1,
	      SETTING(.key = "domainname", .flag = { "domainname", "NAME", "the container's domain name" })),
	FIELD(container, 18, host_networking, KIND_STRUCT, .optional = true, .schema = &host_networking_schema,
	      .since = CLUSTER_1_1),
	/* A stack file's `tty` follows the cluster's defaults, so proto/stack/defaults.c reads it. */
	FIELD(container, 40, tty, KIND_BOOL, .since = CLUSTER_1_1,
	      SETTING(.flag = { "tty", .help = "give the container a terminal, whose output is its log",
				.letter = 't' })),
	FIELD(container, 41, oom_score_adj, KIND_I32, .since = CLUSTER_1_1,
	      SETTING(.key = "oom_score_adj",
		      .flag = { "oom-score-adj",
				.help = "from -1000 to 1000; the higher, the sooner it is killed for memory" },
		      .least = -1000, .most = 1000)),
	FIELD(container, 42, cpu_shares, KIND_U32, .since = CLUSTER_1_1,
	      SETTING(.key = "cpu_shares",
		      .flag = { "cpu-shares",
				.help = "its weight on busy CPUs, against 1024 for other tasks without a reservation" },
		      .most = MOST_CPU_SHARES)),
	FIELD(container, 43, memswap_bytes, KIND_U64, .since = CLUSTER_1_1,
	      SETTING(.key = "memswap_limit",
		      .flag = { "memory-swap", .help = "a limit on memory and swap together; -1 is none (default: "
						       "twice --limit-memory)" },
		      .form = FORM_SIZE_LIMIT)),
	FIELD(container, 44, privileged, KIND_BOOL, .since = CLUSTER_1_1,
	      SETTING(.key = "privileged",
		      .flag = { "privileged", .help = "every capability and device, on nodes that allow it" },
		      .affects_placement = true)),
	FIELD(container, 45, pid, KIND_ENUM, .names = namespace_mode_names, .since = CLUSTER_1_1,
	      SETTING(.key = "pid",
		      .flag = { "pid", .help = "host shows it the node's processes, on nodes that allow it" },
		      .affects_placement = true)),
	FIELD(container, 46, ipc, KIND_ENUM, .names = namespace_mode_names, .since = CLUSTER_1_1,
	      SETTING(.key = "ipc", .flag = { "ipc", .help = "the same for the node's IPC objects and /dev/shm" },
		      .affects_placement = true)),
	FIELD(container, 47, uts, KIND_ENUM, .names = namespace_mode_names, .since = CLUSTER_1_1,
	      SETTING(.key = "uts", .flag = { "uts", .help = "the same for the node's host name" },
		      .affects_placement = true)),
	FIELD(container, 48, security_opt, KIND_STRING, .array = true, .since = CLUSTER_1_1,
	      SETTING(.affects_placement = true)),
	FIELD(container, 49, docker_api, KIND_ENUM, .names = docker_api_names, .since = CLUSTER_1_1,
	      SETTING(.key = "x-paddock.docker_api",
		      .flag = { "docker-api",
				.help = "what a mount of docker.sock may do; host binds the node's own" })),
};
const struct schema container_schema = SCHEMA(container, container_fields, .check = check_container);
