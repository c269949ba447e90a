/* Checks of a request by itself, before it enters the log. What depends on the state is checked in `apply`. */
#include "manager/api/api.h"
#include "proto/base/text.h"
#include "proto/base/time_zone.h"
#include "proto/base/units.h"
#include "store/state/name_index.h"

/* Adds a name to those that were seen, and says whether it was among them already. */
static bool is_repeat(struct name_index *seen, const char *name)
{
	bool was_seen = name_index_links(seen, name) != NULL;
	name_index_add(seen, name, seen, 0);
	return was_seen;
}

static int check_documents(const document_array *documents, struct error *err)
{
	AUTO(name_index_clear) struct name_index names = { 0 };
	ARRAY_EACH(document, documents) {
		const char *kind = enum_name(document_kind_names, document->kind);
		AUTO_FREE char *key = xasprintf("%s %s", kind, document->name);
		if (name_check(kind, document->name, err) < 0)
			return -EINVAL;
		if (document->content.size > LARGEST_DOCUMENT)
			return error_set(err, -EINVAL, "%s: expected at most %s", key,
					 size_text(LARGEST_DOCUMENT).text);
		if (labels_check(&document->labels, err) < 0)
			return error_prefix(err, -EINVAL, "%s: labels", key);
		if (is_repeat(&names, key))
			return error_set(err, -EINVAL, "the %s is given twice", key);
	}
	return 0;
}

int check_document_relabel(const void *request, struct error *err)
{
	const struct document_relabel *relabel = request;
	return labels_check(&relabel->labels, err) < 0 ? error_prefix(err, -EINVAL, "labels") : 0;
}

static int check_networks(const network_array *networks, struct error *err)
{
	AUTO(name_index_clear) struct name_index names = { 0 };
	ARRAY_EACH(network, networks) {
		if (network_check(network, err) < 0)
			return -EINVAL;
		if (is_repeat(&names, network->name))
			return error_set(err, -EINVAL, "the network %s is given twice", network->name);
	}
	return 0;
}

int check_services_put(const void *request, struct error *err)
{
	const struct services_put *put = request;
	if (*put->stack && name_check("stack", put->stack, err) < 0)
		return -EINVAL;
	if (put->team && !*put->stack)
		return error_set(err, -EINVAL, "only a stack can belong to a team");
	if (put->team && name_check("team", put->team, err) < 0)
		return -EINVAL;
	AUTO(name_index_clear) struct name_index names = { 0 };
	ARRAY_EACH(definition, &put->services) {
		AUTO(flaw_clear) struct flaw flaw = { 0 };
		if (service_definition_check(definition, &flaw) < 0) {
			flaw_tell(&flaw, err);
			return error_prefix(err, -EINVAL, "%.130s", definition->name);
		}
		if (definition->image_digest &&
		    (!definition->spec.container || !digest_is_valid(definition->image_digest)))
			return error_set(err, -EINVAL, "%s: expected a container and a SHA-256 digest",
					 definition->name);
		if (definition->spec.schedule && time_zone_check(definition->spec.schedule->timezone, err) < 0)
			return error_prefix(err, -EINVAL, "%.130s", definition->name);
		if (is_repeat(&names, definition->name))
			return error_set(err, -EINVAL, "the service %s is given twice", definition->name);
	}
	return check_networks(&put->networks, err) < 0 ? -EINVAL : check_documents(&put->documents, err);
}

int check_services_scale(const void *request, struct error *err)
{
	const struct services_scale *scaling = request;
	ARRAY_EACH(scale, &scaling->scales)
		if (scale->replicas > MOST_REPLICAS)
			return error_set(err, -EINVAL, "expected at most %d replicas", MOST_REPLICAS);
	return 0;
}

int check_node_update(const void *request, struct error *err)
{
	const struct node_update *update = request;
	if (labels_check(&update->add_labels, err) < 0)
		return error_prefix(err, -EINVAL, "labels");
	AUTO(flaw_clear) struct flaw flaw = { 0 };
	if (schema_check(&node_update_schema, &(struct node_update){ .add_taints = update->add_taints }, &flaw) < 0)
		return flaw_tell(&flaw, err);
	if (labels_get(&update->add_labels, HOSTNAME_LABEL))
		return error_set(err, -EINVAL, "the label " HOSTNAME_LABEL " is always the node's name");
	return 0;
}

static int check_certificate_life(uint64_t life_ms, struct error *err)
{
	if (life_ms < LEAST_CERTIFICATE_LIFE_MS || life_ms > MOST_CERTIFICATE_LIFE_MS)
		return error_set(err, -EINVAL, "expected a certificate expiry from %s to %" PRIu64 " days",
				 duration_text(LEAST_CERTIFICATE_LIFE_MS).text, MOST_CERTIFICATE_LIFE_MS / DAY_MS);
	return 0;
}

int check_context_create(const void *request, struct error *err)
{
	const struct context_request *context = request;
	if (context->role == CONTEXT_DEPLOYER && text_is_empty(context->team))
		return error_set(err, -EINVAL, "a deployer works for one team; name it with --team");
	if (context->role != CONTEXT_DEPLOYER && context->team)
		return error_set(err, -EINVAL, "--team goes with --role deployer");
	return name_check("context", context->name, err) ?: check_certificate_life(context->life_ms, err);
}

static int check_protected_labels(const struct cluster_settings *settings, struct error *err)
{
	if (labels_check_count(settings->protected_labels.count + settings->unprotected_labels.count, err) < 0)
		return -EINVAL;
	ARRAY_EACH(key, &settings->protected_labels) {
		if (labels_check(&(label_array){ &(struct label){ *key, "" }, 1 }, err) < 0)
			return error_prefix(err, -EINVAL, "protected label");
		/* Such a key would protect nothing, and nobody would notice. */
		if (text_after(*key, "node.labels.") || text_after(*key, "engine.labels.") || strpbrk(*key, "*, "))
			return error_set(err, -EINVAL,
					 "expected one protected label's whole key, such as pci, not \"%.80s\"", *key);
		if (text_listed(&settings->unprotected_labels, *key))
			return error_set(err, -EINVAL, "the label %.80s cannot be both protected and not", *key);
	}
	return 0;
}

int check_cluster_update(const void *request, struct error *err)
{
	const struct cluster_settings *settings = request;
	if (check_protected_labels(settings, err) < 0)
		return -EINVAL;
	uint64_t timeout_ms = settings->node_timeout_ms;
	if (timeout_ms != 0 && (timeout_ms < LEAST_NODE_TIMEOUT_MS || timeout_ms > MOST_NODE_TIMEOUT_MS))
		return error_set(err, -EINVAL, "expected a node timeout from %s to %s",
				 duration_text(LEAST_NODE_TIMEOUT_MS).text, duration_text(MOST_NODE_TIMEOUT_MS).text);
	if (settings->certificate_life_ms != 0 && check_certificate_life(settings->certificate_life_ms, err) < 0)
		return -EINVAL;
	if (settings->task_history > MOST_TASK_HISTORY)
		return error_set(err, -EINVAL, "expected a task history of at most %d", MOST_TASK_HISTORY);
	return 0;
}

int check_team_put(const void *request, struct error *err)
{
	return team_put_check(request, err);
}
