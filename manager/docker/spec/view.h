/* One version of a service, as the writers of Docker's JSON see it. It borrows all that it points to. */
#pragma once

#include "store/state/state.h"

/* Clients need every service to have an image. No image can have this name. */
#define PROCESS_IMAGE "(process)"
#define HOST_NETWORK "host"
#define NO_NETWORK "none"

struct spec_view {
	const struct state *state;
	const struct service *service; /* for all that is outside the versions */
	const struct service_version *version;
	bool hides_secrets;      /* only the members that discovery needs are written */
	bool inserts_defaults;   /* policies are written in full, even if they were never stated */
	bool is_for_fingerprint; /* all that a posted form depends on is written, and in a form that lasts */
};

/* Writes one member of Docker's spec, or nothing if it is empty. */
typedef void member_writer(struct buffer *out, const char *key, const struct spec_view *view);
