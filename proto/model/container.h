/* The part of a spec that only a container has. The spec's `command` is then the arguments after the entrypoint. */
#pragma once

#include "proto/model/network.h"
#include "proto/model/storage.h"

#define DIGEST_PREFIX "sha256:"
/* A secret with this target logs in to the registry, and is not given to the container. */
#define REGISTRY_AUTH_TARGET "/run/paddock/registry-auth"
#define NO_LIMIT UINT64_MAX
/* The kernel's weights on cgroup v1. */
enum { LEAST_CPU_SHARES = 2, USUAL_CPU_SHARES = 1024, MOST_CPU_SHARES = 262144 };

enum mount_type { MOUNT_VOLUME, MOUNT_BIND, MOUNT_TMPFS };
extern const struct enum_name mount_kind_names[];

struct container_mount {
	int type;
	char *source; /* a volume's name or the node's path; a volume without one lasts as long as its task */
	char *target;
	bool read_only;
	bool no_copy;            /* a new volume starts empty, not as a copy of the image's directory */
	bool creates_source;     /* a bind mount's missing source directory is created */
	bool follows_host;       /* later mounts beneath the source on the node are visible too */
	string_array options;    /* of a tmpfs */
	bool has_data;           /* set only in what an agent is sent: the volume must exist already */
	struct storage *storage; /* if it is NULL, a volume is a directory on the node */
	char *subpath;           /* the part of a volume that is mounted */
	label_array labels;      /* a volume's; set only in a request, and kept in the service's `volume_labels` */
};
typedef ARRAY(struct container_mount) mount_array;

struct ulimit {
	char *name;
	uint64_t soft, hard;
};
typedef ARRAY(struct ulimit) ulimit_array;

struct device_node {
	char *source, *target;
	char *permissions; /* any of r, w and m */
};

/* Whether a container has a namespace of its own, or the node's. */
enum namespace_mode { NAMESPACE_PRIVATE, NAMESPACE_HOST };
extern const struct enum_name namespace_mode_names[];

/* What a mount of docker.sock gives. */
enum docker_api {
	DOCKER_API_DEFAULT, /* `apply` replaces it under the defaults of 1.1; where it stays, it means the node's socket
			     */
	DOCKER_API_DISCOVERY,
	DOCKER_API_READ_ONLY,
	DOCKER_API_ADMIN,
	DOCKER_API_HOST,
};
extern const struct enum_name docker_api_names[];

struct container {
	char *image;
	char *digest; /* set only in what an agent is sent, once the service version's digest is pinned */
	bool has_entrypoint;
	string_array entrypoint;
	string_array cap_add, cap_drop;
	bool read_only, init, no_new_privileges;
	label_array sysctls;
	ulimit_array ulimits;
	mount_array mounts;
	ARRAY(struct device_node) devices;
	string_array group_add;
	uint64_t shm_bytes;
	uint32_t pids_limit;
	bool tty;
	int32_t oom_score_adj;
	uint32_t cpu_shares;
	uint64_t memswap_bytes; /* memory and swap together; 0 is twice the memory limit, and NO_LIMIT is none */
	/* These need an agent that allows privileged containers; see privileges.h. */
	bool privileged;
	int pid, ipc, uts; /* enum namespace_mode */
	string_array security_opt;
	char *domainname;
	int docker_api;
	/* The resolver settings of a container on the host's network, whose spec has no `networking`. NULL if none. */
	struct networking *host_networking;
};

extern const struct schema container_mount_schema, ulimit_schema, device_node_schema, container_schema;

bool digest_is_valid(const char *digest);
/* Whether the image is a file on the node: oci:PATH[:TAG] or docker-archive:PATH. */
bool image_is_file(const char *image);
/* Whether it has the form [REGISTRY/]NAME[:TAG][@DIGEST]. */
bool image_name_is_valid(const char *image);
bool mount_is_named_volume(const struct container_mount *mount);
/* Whether it is a named volume whose data is on the node, and so ties its slot to that node. */
bool mount_is_node_volume(const struct container_mount *mount);
/* Whether it binds a file named docker.sock, from whichever directory of the node. */
bool mount_is_docker_socket(const struct container_mount *mount);
/* Whether it has such a mount. Takes NULL. */
bool container_mounts_docker_socket(const struct container *container);
/* Whether such a mount gives it a socket of its own, and not the node's file. Takes NULL. */
bool container_has_own_socket(const struct container *container);

/* Adds or replaces a limit. The list stays sorted, so that another order does not make a new version. */
void ulimits_set(ulimit_array *limits, const char *name, uint64_t soft, uint64_t hard);
/* Returns the kernel's number for a limit's name, such as RLIMIT_NOFILE for "nofile", or -1. */
int ulimit_resource(const char *name);

/* The capabilities' names without CAP_, indexed by the kernel's numbers. NULL ends the list. */
extern const char *const capability_names[];
/* Returns these capabilities as bits. ALL is every one. */
uint64_t capabilities_of(const string_array *names);
int capabilities_check(const string_array *names, const char *member, struct flaw *flaw);
/* Returns the container's capabilities as bits: Docker's defaults, less those dropped, plus those added. */
uint64_t container_capabilities(const struct container *container);
