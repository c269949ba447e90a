/* Keeping a service's own labels apart from its containers'. */
#include "store/apply/apply.h"

static void keep_those_in(const label_array *before, const label_array *labels, label_array *ret)
{
	ARRAY_EACH(label, before)
		if (labels_get(labels, label->key))
			labels_set(ret, label->key, label->value);
}

/* A client of cluster version 1 sends only the merged labels. An edited one stays in its set, and a new one is the
 * service's. */
static void follow_edits(const struct label_sets *before, const label_array *labels, struct label_sets *ret)
{
	keep_those_in(&before->service, labels, &ret->service);
	keep_those_in(&before->container, labels, &ret->container);
	ARRAY_EACH(label, labels) {
		bool is_containers = !labels_get(&ret->service, label->key) && labels_get(&ret->container, label->key);
		labels_set(is_containers ? &ret->container : &ret->service, label->key, label->value);
	}
}

struct label_sets *apply_next_label_sets(const struct label_sets *given, const struct label_sets *before,
					 const label_array *labels)
{
	if (!given && !before)
		return NULL;
	struct label_sets *sets = NEW(struct label_sets);
	if (given)
		schema_copy(&label_sets_schema, sets, given);
	else
		follow_edits(before, labels, sets);
	return sets;
}

void apply_service_labels(const struct state *state, struct service *service)
{
	if (!cluster_is_at(state, CLUSTER_1_1))
		return;
	const struct service_version *current = service_current(service);
	labels_clear(&service->labels);
	labels_set_all(&service->labels, current->label_sets ? &current->label_sets->service : &current->spec.labels);
}
