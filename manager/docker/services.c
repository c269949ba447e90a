/* Lists and inspects services. */
#include "manager/docker/services.h"

#include "manager/docker/cursors.h"
#include "manager/docker/emit.h"
#include "manager/docker/filters.h"
#include "manager/docker/routes.h"
#include "manager/docker/spec/write.h"
#include "manager/views/progress.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "store/state/lookup.h"
#include "store/state/networks.h"

int docker_service_find(const struct docker_exchange *exchange, const char *name, struct service_info **ret,
			struct error *err)
{
	const struct state *state = exchange->manager->state;
	uint64_t id;
	struct service_info *found = id_parse(name, &id) ? state_service(state, id) : NULL;
	int r = found ? 0 : resolve_service(state, name, &found, err);
	if (r == -ENOENT || (r == 0 && !service_is_listed(&found->service)))
		return error_set(err, -ENOENT, "service %.200s not found", name);
	*ret = found;
	return r ?: team_check_service(docker_team(exchange), found, err);
}

const struct service_info *docker_named_service(struct docker_exchange *exchange)
{
	struct service_info *info = NULL;
	struct error err;
	return docker_failed(exchange, docker_service_find(exchange, exchange->name, &info, &err), &err) ? NULL : info;
}

/* If no version has proved good, take the one before the current, as Swarm always does. */
const struct service_version *docker_previous_version(const struct service *service)
{
	return service_last_good(service) ?: service->versions.count > 1 ? service_current(service) - 1 : NULL;
}

bool docker_hides_secrets(const struct docker_exchange *exchange)
{
	return exchange->caller.access < DOCKER_READ_ONLY;
}

struct spec_view docker_spec_view(const struct docker_exchange *exchange, const struct service *service,
				  const struct service_version *version)
{
	return (struct spec_view){ exchange->manager->state, service, version,
				   .hides_secrets = docker_hides_secrets(exchange) };
}

void emit_job_iteration(struct buffer *out, const struct service *service, const struct task *task)
{
	const struct service_version *current = service_current(service);
	emit_object(out, "JobIteration");
	if (current->spec.schedule)
		emit_number(out, "Index", task ? task->run : service->run.number);
	else
		emit_number(out, "Index", task ? task->version : current->number);
	emit_object_end(out);
}

static void emit_endpoint(struct buffer *out, const struct spec_view *view)
{
	emit_object(out, "Endpoint");
	endpoint_spec_write(out, "Spec", view);
	if (view->version->spec.ports.count > 0) {
		emit_array(out, "Ports");
		ARRAY_EACH(port, &view->version->spec.ports)
			port_write(out, port, true);
		emit_array_end(out);
	}
	if (view->service->virtual_ips.count > 0) {
		emit_array(out, "VirtualIPs");
		ARRAY_EACH(held, &view->service->virtual_ips) {
			const struct network *network = state_network(view->state, held->network);
			if (!network)
				continue;
			emit_object(out, NULL);
			emit_id(out, "NetworkID", held->network);
			emit_text(out, "Addr", network_address_text(network, held->address).text);
			emit_object_end(out);
		}
		emit_array_end(out);
	}
	emit_object_end(out);
}

/*
 * The CLI stops waiting as soon as it sees that an update has ended, so that must be said only of the latest change,
 * and only if the change replaced tasks. The first cluster version does not record when a service last changed.
 */
static bool has_update_status(const struct service *service)
{
	const struct rollout *rollout = &service->rollout;
	bool is_latest = service->updated_ms <= rollout->started_ms;
	if (rollout->state == ROLLOUT_COMPLETED)
		return is_latest && service->updated_ms != 0 && (rollout->slots > 0 || rollout->is_rollback);
	return rollout->state == ROLLOUT_UPDATING || (rollout->state == ROLLOUT_PAUSED && is_latest);
}

static void emit_update_status(struct buffer *out, const struct rollout *rollout, bool hides_secrets)
{
	static const struct {
		const char *state, *message;
	} words[][2] = {
		[ROLLOUT_UPDATING] = { { "updating", "update in progress" },
				       { "rollback_started", "rollback in progress" } },
		[ROLLOUT_COMPLETED] = { { "completed", "update completed" },
					{ "rollback_completed", "rollback completed" } },
		[ROLLOUT_PAUSED] = { { "paused", "update paused" }, { "rollback_paused", "rollback paused" } },
	};
	const char *cause = hides_secrets ? NULL : rollout->message;
	AUTO_FREE char *message = xasprintf("%s%s%s", words[rollout->state][rollout->is_rollback].message,
					    cause ? ", after a failure of " : "", cause ?: "");
	emit_object(out, "UpdateStatus");
	emit_text(out, "State", words[rollout->state][rollout->is_rollback].state);
	emit_time(out, "StartedAt", rollout->started_ms);
	if (rollout->completed_ms != 0)
		emit_time(out, "CompletedAt", rollout->completed_ms);
	emit_text(out, "Message", message);
	emit_object_end(out);
}

/* For a job, DesiredTasks counts only the tasks that are to run now. */
static void emit_counts(struct buffer *out, const struct state *state, const struct service_info *info,
			uint32_t completed)
{
	const struct service *service = &info->service;
	uint32_t wanted = service_wanted(state, info);
	uint32_t left = wanted - MIN(completed, wanted);
	emit_object(out, "ServiceStatus");
	emit_number(out, "RunningTasks", info->serving);
	emit_number(out, "DesiredTasks", MIN(left, service_current(service)->spec.max_concurrent ?: left));
	emit_number(out, "CompletedTasks", completed);
	emit_object_end(out);
}

/* Leaves the object open. */
static void emit_service(struct docker_exchange *exchange, const struct service *service, bool inserts_defaults)
{
	struct buffer *out = &exchange->out;
	const struct service_version *current = service_current(service), *previous = docker_previous_version(service);
	struct spec_view view = docker_spec_view(exchange, service, current),
			 before = docker_spec_view(exchange, service, previous);
	view.inserts_defaults = inserts_defaults;
	emit_object(out, NULL);
	emit_header(out, &(struct object){ service->id,
					   .created_ms = service->created_ms ?: service->versions.items[0].created_ms,
					   .updated_ms = service->updated_ms ?: current->created_ms,
					   .index = service->index });
	spec_write(out, "Spec", &view);
	if (previous)
		spec_write(out, "PreviousSpec", &before);
	emit_endpoint(out, &view);
	if (has_update_status(service))
		emit_update_status(out, &service->rollout, view.hides_secrets);
	if (mode_is_job(service->mode)) {
		emit_object(out, "JobStatus");
		emit_job_iteration(out, service, NULL);
		emit_time(out, "LastExecution", service->run.started_ms ?: current->created_ms);
		emit_object_end(out);
	}
}

void docker_service_inspect(struct docker_exchange *exchange)
{
	const struct service_info *info = docker_named_service(exchange);
	if (!info)
		return;
	emit_service(exchange, &info->service, docker_flag(exchange, "insertDefaults"));
	emit_object_end(&exchange->out);
	docker_reply(exchange, HTTP_OK);
}

enum { TASKS_COUNTED_A_STEP = 128 };

struct job_count {
	struct service_ref job;
	struct cursor cursor;
	uint32_t completed;
};

struct listing {
	filter_array filters;
	struct cursor cursor;
	bool has_counts;
	struct job_count count;
};

static void listing_free(void *data)
{
	filters_clear(&((struct listing *)data)->filters);
	free(data);
}

static bool is_wanted(const filter_array *filters, const struct service *service)
{
	if (filters->count == 0)
		return service_is_listed(service);
	return service_is_listed(service) && filters_match_id(filters, "id", service->id) &&
	       filters_match_prefix(filters, "name", service->name) &&
	       filters_match(filters, "mode", enum_name(service_mode_names, service->mode)) &&
	       filters_match(filters, "runtime", "container") &&
	       filters_match_labels(filters, "label", version_service_labels(service_current(service)), service->stack);
}

/* Leaves the object open. */
static void emit_listed_service(struct docker_exchange *exchange, const struct service_info *info)
{
	struct cache_key key = { info->service.id, .hides_secrets = docker_hides_secrets(exchange) };
	size_t from = exchange->out.size;
	if (json_cache_emit(exchange->cache, exchange->manager->state, info, key, &exchange->out))
		return;
	emit_service(exchange, &info->service, false);
	json_cache_keep(exchange->cache, info, key, &exchange->out, from);
}

static void emit_item(struct docker_exchange *exchange, const struct service_info *info, uint32_t completed)
{
	emit_listed_service(exchange, info);
	if (((const struct listing *)exchange->data)->has_counts)
		emit_counts(&exchange->out, exchange->manager->state, info, completed);
	emit_object_end(&exchange->out);
}

/* A job may have a million tasks, so those that have completed are counted in steps, before it is written. */
static void count_completed_step(struct docker_exchange *exchange, const struct service_info *job)
{
	struct job_count *count = &((struct listing *)exchange->data)->count;
	for (int i = 0; i < TASKS_COUNTED_A_STEP; i++) {
		const struct task_info *task = cursor_next_task(&count->cursor, exchange->manager->state, job);
		if (!task) {
			count->job = (struct service_ref){ 0 };
			emit_item(exchange, job, count->completed);
			return;
		}
		count->completed += task_counts_as_completed(task);
	}
}

static bool emit_next(struct docker_exchange *exchange)
{
	const struct state *state = exchange->manager->state;
	struct listing *listing = exchange->data;
	const struct service_info *job = service_ref_follow(&listing->count.job, state);
	if (job && service_is_listed(&job->service) && team_owns_service(docker_team(exchange), &job->service)) {
		count_completed_step(exchange, job);
		return true;
	}
	const struct service_info *info = cursor_next_service(&listing->cursor, state);
	if (!info || !team_owns_service(docker_team(exchange), &info->service) ||
	    !is_wanted(&listing->filters, &info->service))
		return info != NULL;
	if (listing->has_counts && mode_is_job(info->service.mode) && info->tasks_by_state[TASK_COMPLETE] > 0)
		listing->count = (struct job_count){ service_ref_to(state, info) };
	else
		emit_item(exchange, info, 0);
	return true;
}

void docker_service_list(struct docker_exchange *exchange)
{
	struct listing *listing = exchange->data = NEW(struct listing);
	exchange->free_data = listing_free;
	listing->has_counts = docker_flag(exchange, "status");
	struct error err;
	int r = filters_parse(docker_argument(exchange, "filters"), "id label mode name runtime", &listing->filters,
			      &err);
	if (!docker_failed(exchange, r, &err))
		docker_list_by_steps(exchange, emit_next);
}
