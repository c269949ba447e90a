/* What the routes of services and tasks share. */
#pragma once

#include "manager/docker/exchange.h"
#include "manager/docker/spec/view.h"

/* By its id, its name or a prefix of its id. One-offs are not found, and another team's is refused. */
int docker_service_find(const struct docker_exchange *exchange, const char *name, struct service_info **ret,
			struct error *err);
/* The service that the path names. If there is none, it fails the exchange and returns NULL. */
const struct service_info *docker_named_service(struct docker_exchange *exchange);
/* The version that a rollback would return to, or NULL. */
const struct service_version *docker_previous_version(const struct service *service);
/* Whether the caller sees only what discovery needs. Cached texts differ by this, and by nothing else of the caller. */
bool docker_hides_secrets(const struct docker_exchange *exchange);
/* The version as the caller may see it. */
struct spec_view docker_spec_view(const struct docker_exchange *exchange, const struct service *service,
				  const struct service_version *version);
/*
 * The task that the path names by its id, the start of that, or a name that ends with it.
 * If there is none, it fails the exchange and returns NULL.
 */
const struct task_info *docker_named_task(struct docker_exchange *exchange);
/* Writes the number of the job's current run or, unless `task` is NULL, of the run that the task belongs to. */
void emit_job_iteration(struct buffer *out, const struct service *service, const struct task *task);
