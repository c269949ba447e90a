/* What a deploy or an update does about images before it is submitted: sending logins, and looking tags up. */
#pragma once

#include "tools/ctl/ctl.h"

/*
 * With --with-registry-auth, gives the services that name no login this user's own, as secrets. A stack's go into the
 * request, and those of a lone service are stored at once.
 */
int ctl_send_logins(struct ctl *ctl, struct services_put *put);
/* Carries out --resolve-image. */
int ctl_resolve_images(struct ctl *ctl, struct services_put *put);
/* Carries out what `service update --image` means for a tag that the service has already. */
int ctl_resolve_again(struct ctl *ctl, struct services_put *put);
