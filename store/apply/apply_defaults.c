/* Fills in what a request leaves to the cluster's defaults. */
#include "store/apply/apply.h"

void apply_default_modes(const struct state *state, struct service_spec *spec)
{
	bool widens = spec->container && settings_defaults(&state->cluster.settings) >= DEFAULTS_1_1;
	ARRAY_EACH(use, &spec->documents) {
		if (use->has_default_mode && widens)
			use->mode = CONTAINER_SECRET_MODE;
		use->has_default_mode = false;
	}
}

void apply_default_docker_api(const struct state *state, const struct service_spec *edited, struct service_spec *spec)
{
	bool keeps_bind = edited && container_mounts_docker_socket(edited->container) &&
			  edited->container->docker_api == DOCKER_API_DEFAULT;
	if (settings_defaults(&state->cluster.settings) >= DEFAULTS_1_1 && !keeps_bind &&
	    container_mounts_docker_socket(spec->container) && spec->container->docker_api == DOCKER_API_DEFAULT)
		spec->container->docker_api = DOCKER_API_DISCOVERY;
}
