/* A container's OCI bundle, in its task's directory. Each function adds its part to the runtime's `config.json`. */
#pragma once

#include "agent/launch/account.h"
#include "agent/launch/launch.h"
#include "proto/base/json.h"

#define BUNDLE_DIRECTORY "bundle"
#define RUNTIME_CGROUPS_FILE "runtime-cgroups"
#define INIT_TARGET "/dev/init"

struct bundle {
	const struct launch *launch;
	const struct service_spec *spec;
	const struct container *container;
	char *directory;
	char *image;      /* the image's directory */
	int image_root;   /* a descriptor of its files */
	json_t *of_image; /* the image's configuration */
	char *hostname;
	struct account account;
	document_use_array documents;        /* borrowed; the secrets and configs to mount */
	struct buffer mount_args;            /* for the shim */
	json_t *hooks;                       /* by their OCI names */
	id_array device_groups;              /* that CDI devices add */
	json_t *process, *mounts, *platform; /* `platform` becomes the member "linux" */
};

/* Writes the bundle, and the arguments of the shim that runs it. */
int bundle_launch_args(const struct launch *launch, struct launch_plan *plan, struct error *err);

/* Looks the container's user and groups up in the image's own /etc/passwd and /etc/group (users.c). */
int bundle_find_account(struct bundle *bundle, struct error *err);
/* Looks USER[:GROUP] and further groups up beneath the root of a running container (users.c). */
int container_find_account(int root, const char *user, const string_array *group_add, struct account *ret,
			   struct error *err);
/* Returns the "user" of an OCI process (users.c). */
json_t *account_to_json(const struct account *account);
/* Adds the command, environment, user and rlimits (process.c). */
int bundle_add_process(struct bundle *bundle, struct error *err);
/* Returns the service's health check completed from the image's, or NULL if there is none (process.c). */
struct health_check *bundle_health_check(const struct bundle *bundle);
/* Sets a variable of an OCI process. With `if_it_is`, it only replaces that value (process.c). */
void process_set_variable(json_t *process, const char *key, const char *value, const char *if_it_is);
/* Adds a mount after any that could be its parent, and returns its array of options (mounts.c). */
json_t *bundle_add_mount(struct bundle *bundle, const char *type, const char *source, const char *target,
			 const char *options);
/* Adds the mounts (mounts.c). */
int bundle_add_mounts(struct bundle *bundle, struct error *err);
/* Has the shim check that a bind mount's source exists, or make it (volume_mounts.c). */
void bundle_check_host_path(struct bundle *bundle, const struct container_mount *mount);
/* Has the shim mount a volume. It gives the path that the runtime is to bind, and adds to that bind's options. */
int bundle_stage_volume(struct bundle *bundle, const struct container_mount *mount, char **ret_path, json_t *options,
			struct error *err);
/* Adds the device nodes, and the rules that allow them (devices.c). */
int bundle_add_devices(struct bundle *bundle, struct error *err);
/* Makes the edits of the CDI devices that the task holds, to all of the above (cdi_edits.c). */
int bundle_add_cdi_devices(struct bundle *bundle, struct error *err);
/* Has the shim run the poststop hooks, since the runtime is never asked to delete a container (cdi_edits.c). */
void bundle_add_end_hooks(const struct bundle *bundle, struct buffer *args);
/* Adds the capabilities, masked paths, AppArmor profile and seccomp filter (security.c). */
int bundle_add_security(struct bundle *bundle, struct error *err);
/* Adds the seccomp filter for a container with these capabilities (seccomp.c). */
int bundle_add_seccomp(struct bundle *bundle, const json_t *capabilities, struct error *err);

/* Splits the text at blanks, and returns a JSON array of the words. */
json_t *json_words(const char *text);
/* Appends the strings to a JSON array, and returns it. */
json_t *json_add_strings(json_t *list, const string_array *strings);
/* Says which volumes the container mounts from a server, or returns NULL if there are none (volume_mounts.c). */
char *mounting_message(const struct container *container);
