/* What only a container has. Its service's `command` is the arguments that follow the entrypoint. */
#pragma once

#include "proto/schema/labels.h"

#define DIGEST_PREFIX "sha256:"
/* A secret with this target is for the pull, and the container does not get it. */
#define REGISTRY_AUTH_TARGET "/run/paddock/registry-auth"
#define NO_LIMIT UINT64_MAX

enum mount_type { MOUNT_VOLUME, MOUNT_BIND, MOUNT_TMPFS };
extern const struct enum_name mount_kind_names[];

struct container_mount {
	int type;
	char *source; /* a volume's name or the node's path; a volume without one lasts as long as its task */
	char *target;
	bool read_only;
	bool no_copy;         /* a new volume begins empty, not as the image's directory */
	bool creates_source;  /* of a bind mount */
	bool follows_host;    /* what the node mounts beneath the source later shows too */
	string_array options; /* of a tmpfs */
	bool has_data;        /* only on the way to an agent: the volume must be there already */
};
typedef ARRAY(struct container_mount) mount_array;

struct ulimit {
	char *name;
	uint64_t soft, hard;
};

struct device_node {
	char *source, *target;
	char *permissions; /* of r, w and m */
};

struct container {
	char *image;
	char *digest; /* only on the way to an agent, once the service's version is pinned */
	bool has_entrypoint;
	string_array entrypoint;
	string_array cap_add, cap_drop;
	bool read_only, init, no_new_privileges;
	label_array sysctls;
	ARRAY(struct ulimit) ulimits;
	mount_array mounts;
	ARRAY(struct device_node) devices;
	string_array group_add;
	uint64_t shm_bytes;
	uint32_t pids_limit;
};

extern const struct schema container_mount_schema, ulimit_schema, device_node_schema, container_schema;

bool digest_is_valid(const char *digest);
/* oci:PATH[:TAG] or docker-archive:PATH, on the node. */
bool image_is_file(const char *image);
bool mount_is_named_volume(const struct container_mount *mount);

/* They stay sorted, since their order must not make a new version. */
void container_set_ulimit(struct container *container, const char *name, uint64_t soft, uint64_t hard);

/* By the kernel's numbers, without CAP_. NULL ends the list. */
extern const char *const capability_names[];
/* A bit for each: Docker's defaults, less those dropped, and with those added. */
uint64_t container_capabilities(const struct container *container);
