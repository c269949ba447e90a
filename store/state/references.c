#include "store/state/references.h"

#include "proto/base/id.h"

static char *key_of(enum reference_kind kind, const char *name)
{
	return xasprintf("%c%s", '0' + kind, name);
}

const struct name_link *references_to(const struct state *state, enum reference_kind kind, const char *name)
{
	AUTO_FREE char *key = key_of(kind, name);
	return name_index_links(&state->references, key);
}

struct service_info *references_first(const struct state *state, enum reference_kind kind, const char *name)
{
	const struct name_link *first = references_to(state, kind, name);
	return first ? first->item : NULL;
}

void references_collect(const struct state *state, enum reference_kind kind, const char *name, service_list *list)
{
	for (const struct name_link *link = references_to(state, kind, name); link; link = link->next)
		ARRAY_PUSH(list, link->item);
}

static int compare_ages(const void *a, const void *b)
{
	return COMPARE((*(struct service_info *const *)a)->order, (*(struct service_info *const *)b)->order);
}

void service_list_make_set(service_list *list)
{
	ARRAY_SORT(list, compare_ages);
	size_t kept = 0;
	ARRAY_EACH(service, list)
		if (kept == 0 || list->items[kept - 1] != *service)
			list->items[kept++] = *service;
	list->count = kept;
}

static void add_current_keys(const struct service *service, string_array *keys)
{
	const struct service_spec *spec = &service_current(service)->spec;
	if (service->stack)
		ARRAY_PUSH(keys, key_of(REFERS_TO_STACK, service->stack));
	ARRAY_EACH(use, &spec->documents)
		ARRAY_PUSH(keys, key_of(use->kind, use->name));
	if (spec->networking)
		ARRAY_EACH(attachment, &spec->networking->attachments)
			ARRAY_PUSH(keys, key_of(REFERS_TO_NETWORK, attachment->network));
}

static void add_version_keys(const struct service_spec *spec, string_array *keys)
{
	ARRAY_EACH(use, &spec->documents)
		ARRAY_PUSH(keys, key_of(REFERS_TO_DOCUMENT_ID, id_text(use->id).text));
	if (spec->container)
		ARRAY_EACH(mount, &spec->container->mounts)
			if (mount_is_named_volume(mount))
				ARRAY_PUSH(keys, key_of(REFERS_TO_VOLUME, mount->source));
}

void references_drop(struct state *state, struct service_info *service)
{
	ARRAY_EACH(key, &service->reference_keys) {
		uint64_t document;
		name_index_remove(&state->references, *key, service);
		if (**key == '0' + REFERS_TO_DOCUMENT_ID && !name_index_links(&state->references, *key) &&
		    id_parse(*key + 1, &document))
			ARRAY_PUSH(&state->loose_documents, document);
	}
	string_array_clear(&service->reference_keys);
}

/* The new keys are added before the old are dropped, so that the service keeps its place in the lists that it stays in.
 */
void references_update(struct state *state, struct service_info *service)
{
	string_array keys = { 0 };
	if (!service->service.removed)
		add_current_keys(&service->service, &keys);
	ARRAY_EACH(version, &service->service.versions)
		add_version_keys(&version->spec, &keys);
	ARRAY_EACH(key, &keys)
		name_index_add(&state->references, *key, service, service->order);
	references_drop(state, service);
	service->reference_keys = keys;
}
