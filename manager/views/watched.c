#include "manager/views/watched.h"

#include "manager/orchestrator/dependencies.h"
#include "manager/orchestrator/orchestrator.h"
#include "manager/views/drain.h"
#include "manager/views/progress.h"
#include "manager/views/restarts.h"

enum { LARGE_SERVICE = 500 };

/* A service that waits for a dependency is judged with the unchanged ones, since it may be waiting for one of them. */
static bool is_judged_later(const struct state *state, const struct watch_request *request, uint64_t id)
{
	const struct service_info *service = request->unchanged.count > 0 ? state_service(state, id) : NULL;
	return service && (id_set_has(&request->unchanged, id) || dependency_unmet(state, service));
}

/* The present moment, read from the tasks, since this manager's clock may differ from the leader's. Never 0. */
static uint64_t latest_task_time(const struct state *state, const id_array *services)
{
	uint64_t latest_ms = 1;
	ARRAY_EACH(id, services) {
		const struct service_info *service = state_service(state, *id);
		if (service)
			SERVICE_TASKS_EACH(task, service)
				latest_ms = MAX(latest_ms, MAX(task->task.created_ms, task->task.assigned_ms));
	}
	return latest_ms;
}

static uint32_t version_at(const struct watch_request *request, size_t index)
{
	return index < request->versions.count ? request->versions.items[index] : 0;
}

void watch_memory_clear(struct watch_memory *memory)
{
	ARRAY_EACH(done, &memory->done)
		schema_clear(&progress_schema, &done->progress);
	array_clear(&memory->done);
	memory->changed_by_ms = 0;
}

static struct progress progress_at(const struct state *state, const struct watch_request *request, size_t index,
				   uint64_t since_ms, struct watch_memory *memory)
{
	uint64_t id = request->services.items[index];
	const struct service_info *service = state_service(state, id);
	if (!service || service->serving < LARGE_SERVICE || service->service.mode != MODE_REPLICATED)
		return service_progress_since(state, id, version_at(request, index), since_ms);
	while (memory->done.count <= index)
		ARRAY_ADD(&memory->done);
	struct done_service *kept = &memory->done.items[index];
	uint64_t revision = MAX(service->revision, state->common_revision);
	if (kept->serving != service->serving || kept->revision != revision) {
		schema_clear(&progress_schema, &kept->progress);
		kept->progress = service_progress_since(state, id, version_at(request, index), since_ms);
		kept->revision = revision;
		kept->serving = kept->progress.phase == PROGRESS_DONE ? service->serving : 0;
	}
	struct progress progress;
	schema_copy(&progress_schema, &progress, &kept->progress);
	return progress;
}

progress_array watched_progress(const struct state *state, const struct watch_request *request,
				struct watch_memory *memory)
{
	progress_array all = { 0 };
	AUTO_ARRAY ARRAY(size_t) later = { 0 };
	const uint64_t *ids = request->services.items;
	bool is_changing = false;
	for (size_t i = 0; i < request->services.count; i++) {
		struct progress *progress = ARRAY_ADD(&all);
		if (is_judged_later(state, request, ids[i])) {
			ARRAY_PUSH(&later, i);
			continue;
		}
		*progress = progress_at(state, request, i, 0, memory);
		is_changing |= progress->phase != PROGRESS_DONE;
	}
	if (is_changing || later.count == 0)
		memory->changed_by_ms = 0;
	else if (memory->changed_by_ms == 0)
		memory->changed_by_ms = latest_task_time(state, &request->services);
	ARRAY_EACH(i, &later)
		all.items[*i] = progress_at(state, request, *i, memory->changed_by_ms ?: NEVER, memory);
	ARRAY_EACH(node, &request->nodes)
		ARRAY_PUSH(&all, drain_progress(state, *node));
	ARRAY_EACH(restart, &request->restarts)
		ARRAY_PUSH(&all, restart_progress(state, restart->id, restart->name));
	return all;
}

void progress_array_clear(progress_array *all)
{
	ARRAY_EACH(progress, all)
		schema_clear(&progress_schema, progress);
	array_clear(all);
}

size_t watched_skip_complete(const struct state *state, const struct watch_request *request, size_t from)
{
	for (; from < request->services.count; from++) {
		const struct service_info *info = state_service(state, request->services.items[from]);
		if (info && (info->service.removed || info->waiting > 0 || info->serving < info->service.replicas))
			break;
	}
	return from;
}
