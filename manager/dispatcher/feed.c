#include "manager/dispatcher/feed.h"

#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/model/template.h"
#include "proto/placement/suitability.h"
#include "store/state/documents.h"
#include "store/state/gangs.h"
#include "store/state/images.h"
#include "store/state/rotation.h"
#include "store/state/sizes.h"
#include "store/state/volumes.h"

/* A spec has at most 512 KiB, and its documents 4 MiB, so this keeps a message well inside a frame. */
enum { LAUNCHES_A_MESSAGE = 12, TASKS_A_MESSAGE = 4096, DOCUMENT_BYTES_A_MESSAGE = 1 << 20 };

void feed_clear(struct feed *feed)
{
	array_clear(&feed->changed);
	endpoint_feed_clear(&feed->endpoints);
}

bool feed_is_news(const struct task_info *task)
{
	return task->task.node != 0 && !task->is_reporting_start;
}

void feed_task_changed(struct feed *feed, uint64_t task)
{
	feed->endpoints.knows_networks = false;
	if (!feed->needs_everything)
		ARRAY_PUSH(&feed->changed, task);
}

static void expand_log_tag(struct service_spec *spec, const struct task_info *task)
{
	const char *tag = spec->logging ? labels_get(&spec->logging->options, LOG_TAG) : NULL;
	if (!tag)
		return;
	struct short_text id = id_text(task->task.id);
	AUTO_FREE char *slot = task_name(task);
	AUTO_FREE char *name = xasprintf("%s.%s", slot, id.text);
	const char *image = spec->container ? spec->container->image : "";
	AUTO_FREE char *expanded = log_tag_expand(tag, &(struct log_tag_values){ name, id.text, image });
	labels_set(&spec->logging->options, LOG_TAG, text_or(expanded, ""));
}

/* A login is always sent in its newest version, since an older one has likely been revoked. */
static void add_contents(const struct state *state, struct service_spec *spec, size_t *document_bytes)
{
	ARRAY_EACH(use, &spec->documents) {
		const struct document *newest =
			use_is_login(use) ? state_document_named(state, use->kind, use->name) : NULL;
		const struct document *document = newest ?: state_document(state, use->id);
		use->content = bytes_copy(document ? document->content : (struct bytes){ 0 });
		*document_bytes += use->content.size;
	}
}

static char *previous_digest(const struct service *service, const struct service_spec *spec)
{
	const char *digest = spec->container && !spec->container->digest ? service_last_digest(service, spec) : NULL;
	return digest ? xstrdup(digest) : NULL;
}

static struct fetch_order *fetch_order_of(const struct state *state, const struct task_info *task,
					  size_t *document_bytes)
{
	const struct service *service = &task->service->service;
	const struct service_version *current = service_current(service);
	if (!task->task.fetch || !task_is_active(&task->task) || !current->spec.container)
		return NULL;
	struct document_use *login = image_credentials(&current->spec);
	struct container image = { current->spec.container->image, current->image_digest };
	struct fetch_order *order = NEW(struct fetch_order);
	schema_copy(&fetch_order_schema, order,
		    &(struct fetch_order){ task->task.fetch->id,
					   { .container = &image, .documents = { login, login ? 1 : 0 } } });
	add_contents(state, &order->spec, document_bytes);
	order->previous_digest = previous_digest(service, &order->spec);
	return order;
}

static void add_gang_variables(label_array *environment, const struct task_info *task)
{
	const struct gang_ranks *ranks = &task->service->service.ranks;
	AUTO_FREE char *rank = xasprintf("%u", task_rank(task));
	AUTO_FREE char *size = xasprintf("%u", ranks->size);
	labels_set(environment, "PADDOCK_GANG", gang_short_name(task->service));
	labels_set(environment, "PADDOCK_GANG_RANK", rank);
	labels_set(environment, "PADDOCK_GANG_SIZE", size);
	labels_set(environment, "PADDOCK_GANG_LEADER", text_or(ranks->leader, ""));
}

/* What an agent needs to start the task. The secrets in it are still sealed. */
static struct task_launch *launch_of(const struct state *state, const struct task_info *task, size_t *document_bytes)
{
	struct task_launch *launch = NEW(struct task_launch);
	struct task_launch borrowed = { .service = task_origin(task).name,
					.slot = task_origin(task).slot,
					.is_one_off = task->service->service.origin != NULL,
					.held = *task_held(&task->task),
					.spec = task->profile->spec };
	schema_copy(&task_launch_schema, launch, &borrowed);
	launch->network = task_network_of(state, task);
	struct template_context context = task_template_context(task, task->node);
	AUTO_ARRAY template_array texts = spec_templates(&launch->spec);
	ARRAY_EACH(text, &texts)
		template_expand(*text, &context);
	expand_log_tag(&launch->spec, task);
	if (task_has_rank(task))
		add_gang_variables(&launch->spec.environment, task);
	add_contents(state, &launch->spec, document_bytes);
	const char *digest = version_digest(&task->service->service, task->task.version);
	if (digest)
		launch->spec.container->digest = xstrdup(digest);
	launch->previous_digest = previous_digest(&task->service->service, &launch->spec);
	for (size_t i = 0; launch->spec.container && i < launch->spec.container->mounts.count; i++) {
		struct container_mount *mount = &launch->spec.container->mounts.items[i];
		const struct volume *volume = state_volume(state, mount->source, task->task.node);
		mount->has_data = volume && volume->has_data && !volume->is_released;
	}
	return launch;
}

static struct task_size *size_of(const struct task_info *task)
{
	struct task_size size = task_assigned_size(task);
	return sizes_equal(&size, &(struct task_size){ 0 }) ? NULL : xmemdup(&size, sizeof(size));
}

bool feed_next(struct feed *feed, const struct state *state, struct assignments *ret)
{
	*ret = (struct assignments){ .epoch = state->cluster.epoch,
				     .index = state->index,
				     .complete = feed->needs_everything,
				     .has_sizes = true,
				     .next_authority = cluster_wanted_authority(&state->cluster),
				     .settings = state->cluster.settings };
	ARRAY_EACH(manager, &state->managers)
		ARRAY_PUSH(&ret->managers, xstrdup(manager->address));
	const struct node_info *node = state_node(state, feed->node);
	ret->wants_all_clear = node && node->node.owes_report;
	if (feed->needs_everything && node) {
		NODE_TASKS_EACH(task, node) {
			ARRAY_PUSH(&ret->known, task->task.id);
			ARRAY_PUSH(&feed->changed, task->task.id);
		}
	}
	feed->endpoints.has_begun &= !feed->needs_everything;
	feed->needs_everything = false;
	/* A task is started only once its agent knows its networks. */
	if (endpoint_feed_next(&feed->endpoints, state, node, &ret->networks))
		return true;

	id_array_make_set(&feed->changed);
	for (size_t launches = 0, document_bytes = 0; feed->changed.count > 0 && launches < LAUNCHES_A_MESSAGE &&
						      ret->changed.count < TASKS_A_MESSAGE &&
						      document_bytes < DOCUMENT_BYTES_A_MESSAGE;) {
		uint64_t id = feed->changed.items[--feed->changed.count];
		const struct task_info *task = state_task(state, id);
		if (!task || task->task.node != feed->node) {
			ARRAY_PUSH(&ret->forgotten, id);
			continue;
		}
		bool to_start = task->task.state <= TASK_PREPARING && task->task.desired == DESIRED_RUNNING;
		/* An agent that was downgraded would run it without its newer settings. The orchestrator evicts it. */
		if (to_start && !(agent_understands(task->profile, &task->node->node) &&
				  encryption_fits(task->profile, &task->node->node)))
			continue;
		struct assignment *assignment = ARRAY_ADD(&ret->changed);
		*assignment =
			(struct assignment){ .id = id,
					     .desired = task->task.desired,
					     .state = task->task.state,
					     .launch = to_start ? launch_of(state, task, &document_bytes) : NULL };
		assignment->fetch = fetch_order_of(state, task, &document_bytes);
		if (!task_has_ended(&task->task)) {
			task_effective_qos(state, task, &assignment->qos);
			assignment->size = size_of(task);
		}
		launches += to_start;
	}
	return feed->changed.count > 0;
}
