/* The flags of `service create` and `service update` that describe a container. */
#pragma once

#include "proto/base/options.h"
#include "proto/model/service.h"

/* Makes the spec a container's, of this image. */
void spec_set_image(struct service_spec *spec, const char *image);
/* Changes what the flags name, and leaves the rest. */
int container_flags_apply(const struct options *options, struct service_spec *spec, struct error *err);
