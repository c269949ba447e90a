/* A container's OCI bundle, in its task's directory. Each function adds its part to the runtime's `config.json`. */
#pragma once

#include "agent/launch/account.h"
#include "agent/launch/launch.h"

#define BUNDLE_DIRECTORY "bundle"
#define RUNTIME_CGROUPS_FILE "runtime-cgroups"
#define INIT_TARGET "/dev/init"

struct bundle {
	const struct launch *launch;
	const struct service_spec *spec;
	const struct container *container;
	char *directory;
	char *image;      /* its directory */
	json_t *of_image; /* its configuration */
	char *hostname;
	struct account account;
	document_use_array documents;        /* borrowed: those that the container gets */
	json_t *process, *mounts, *platform; /* the last is the member "linux" */
};

/* Writes the bundle, and the arguments of the shim that runs it. */
int bundle_launch_args(const struct launch *launch, struct launch_plan *plan, struct error *err);

/* users.c: from the image's own files. */
int bundle_find_account(struct bundle *bundle, struct error *err);
/* process.c */
int bundle_add_process(struct bundle *bundle, struct error *err);
struct health_check *bundle_health_check(const struct bundle *bundle);
/* mounts.c */
int bundle_add_mounts(struct bundle *bundle, struct error *err);
/* devices.c */
int bundle_add_devices(struct bundle *bundle, struct error *err);
/* security.c */
int bundle_add_security(struct bundle *bundle, struct error *err);

static inline const char *json_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

/* bundle.c: a list of the words between blanks. */
json_t *json_words(const char *text);
