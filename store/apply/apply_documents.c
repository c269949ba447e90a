/* Secrets and configs. */
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "store/apply/apply.h"
#include "store/state/lookup.h"

/* So that a task's launch fits a frame. */
#define LARGEST_SUM (4 * MIB)

static const char *kind_name(int kind)
{
	return enum_name(document_kind_names, kind);
}

static const struct document *find_in(const document_array *documents, int kind, const char *name)
{
	ARRAY_EACH(document, documents)
		if (document->kind == kind && text_equal(document->name, name))
			return document;
	return NULL;
}

static int check_owner(const struct state *state, const struct services_put *put, const struct document *wanted,
		       struct error *err)
{
	const struct document *existing = state_document_named(state, wanted->kind, wanted->name);
	const char *kind = kind_name(wanted->kind);
	if (!existing && put->replaces_documents)
		return error_set(err, -ENOENT, "there is no %s \"%s\"", kind, wanted->name);
	if (existing && existing->stack && !text_equal(existing->stack, put->stack))
		return error_set(err, -EEXIST, "the %s %s belongs to the stack %s", kind, existing->name,
				 existing->stack);
	if (existing && !existing->stack && !put->replaces_documents)
		return error_set(err, -EEXIST, "a %s named %s exists already; %s", kind, existing->name,
				 *put->stack ? "mark it `external: true` to use it" : "`update` gives it new content");
	return 0;
}

static bool is_kept(const struct service_spec *kept, const struct document_use *use)
{
	for (size_t i = 0; kept && i < kept->documents.count; i++) {
		const struct document_use *other = &kept->documents.items[i];
		if (other->id == use->id && other->kind == use->kind && text_equal(other->name, use->name))
			return true;
	}
	return false;
}

static int check_uses(const struct state *state, const struct services_put *put, const char *service,
		      const struct service_spec *spec, const struct service_spec *kept, struct error *err)
{
	uint64_t sum = 0;
	ARRAY_EACH(use, &spec->documents) {
		const struct document *given = find_in(&put->documents, use->kind, use->name),
				      *newest = state_document_named(state, use->kind, use->name),
				      *old = is_kept(kept, use) ? state_document(state, use->id) : NULL;
		if (!given && !newest && !old)
			return error_set(err, -ENOENT,
					 "%s uses the %s %s, and there is none; make it with `ctl %s create`", service,
					 kind_name(use->kind), use->name, kind_name(use->kind));
		/* A job that runs again trades the old for the newest, so either may be sent. */
		sum += given ? given->size : MAX(newest ? newest->size : 0, old ? old->size : 0);
	}
	return sum > LARGEST_SUM ? error_set(err, -EINVAL, "%s: expected at most %s of secrets and configs", service,
					     size_text(LARGEST_SUM).text)
				 : 0;
}

bool spec_uses_one_of(const struct service_spec *spec, const document_array *documents)
{
	ARRAY_EACH(use, &spec->documents)
		if (find_in(documents, use->kind, use->name))
			return true;
	return false;
}

static bool is_replaced_by(const struct services_put *put, const struct service *service)
{
	ARRAY_EACH(definition, &put->services)
		if (text_equal(definition->name, service->name))
			return true;
	return put->prune && text_equal(put->stack, service->stack);
}

int apply_check_documents(const struct state *state, const struct services_put *put, struct error *err)
{
	ARRAY_EACH(wanted, &put->documents) {
		int r = check_owner(state, put, wanted, err);
		if (r < 0)
			return r;
	}
	ARRAY_EACH(definition, &put->services) {
		const struct service_info *service =
			put->is_update ? state_service_named(state, definition->name) : NULL;
		int r = check_uses(state, put, definition->name, &definition->spec,
				   service ? &service_current(&service->service)->spec : NULL, err);
		if (r < 0)
			return r;
	}
	if (put->documents.count == 0)
		return 0;
	TABLE_EACH(info, state->services) {
		const struct service *service = &info->service;
		const struct service_spec *spec = &service_current(service)->spec;
		if (!service->removed && spec_uses_one_of(spec, &put->documents) && !is_replaced_by(put, service) &&
		    check_uses(state, put, service->name, spec, spec, err) < 0)
			return -EINVAL;
	}
	return 0;
}

static void tell(struct applying *applying, const struct document *document, int action)
{
	struct change *change = outcome_add(applying->outcome, document->id, document->name, action);
	change->kind = xstrdup(kind_name(document->kind));
	change->version = document->version;
}

void apply_put_documents(struct applying *applying, struct services_put *put)
{
	struct state *state = applying->state;
	ARRAY_EACH(wanted, &put->documents) {
		const struct document *existing = state_document_named(state, wanted->kind, wanted->name);
		if (existing && bytes_equal(existing->digest, wanted->digest)) {
			tell(applying, existing, ACTION_UNCHANGED);
			continue;
		}
		struct document next = { .id = applying_new_id(applying),
					 .kind = wanted->kind,
					 .name = wanted->name,
					 .version = existing ? existing->version + 1 : 1,
					 .stack = *put->stack ? put->stack : NULL,
					 .created_ms = applying->now_ms,
					 .size = wanted->size,
					 .content = wanted->content,
					 .digest = wanted->digest };
		tell(applying, &next, existing ? ACTION_UPDATED : ACTION_CREATED);
		schema_copy(&document_schema, ARRAY_ADD(&state->documents), &next);
		state->has_loose_documents = true;
	}
}

static bool take_newest(const struct state *state, struct document_use *use)
{
	const struct document *newest = state_document_named(state, use->kind, use->name);
	if (!newest || newest->id == use->id)
		return false;
	use->id = newest->id;
	return true;
}

void apply_resolve_documents(const struct state *state, struct service_spec *spec, const struct service_spec *kept)
{
	ARRAY_EACH(use, &spec->documents)
		if (!is_kept(kept, use))
			take_newest(state, use);
}

bool apply_follow_documents(const struct state *state, struct service_spec *spec, const document_array *documents)
{
	bool has_changed = false;
	ARRAY_EACH(use, &spec->documents)
		has_changed |= find_in(documents, use->kind, use->name) && take_newest(state, use);
	return has_changed;
}

static const struct service_info *user_of(const struct state *state, const struct document *document)
{
	TABLE_EACH(service, state->services)
		ARRAY_EACH(use, &service_current(&service->service)->spec.documents)
			if (!service->service.removed && use->kind == document->kind &&
			    text_equal(use->name, document->name))
				return service;
	return NULL;
}

static void remove_document(struct applying *applying, const struct document *newest)
{
	tell(applying, newest, ACTION_REMOVED);
	ARRAY_EACH(document, &applying->state->documents)
		document->removed |= document->kind == newest->kind && text_equal(document->name, newest->name);
	applying->state->has_loose_documents = true;
}

void apply_remove_stack_documents(struct applying *applying, const char *stack, const document_array *kept)
{
	const struct state *state = applying->state;
	ARRAY_EACH(document, &state->documents)
		if (text_equal(document->stack, stack) &&
		    state_document_named(state, document->kind, document->name) == document &&
		    !(kept && find_in(kept, document->kind, document->name)) && !user_of(state, document))
			remove_document(applying, document);
}

int apply_documents_remove(struct applying *applying, void *payload, struct error *err)
{
	const struct document_request *request = payload;
	struct document *document;
	AUTO_ARRAY ARRAY(struct document *) found = { 0 };
	ARRAY_EACH(name, &request->names) {
		int r = lookup_document(applying->state, request->kind, *name, &document, err);
		if (r < 0)
			return r;
		const struct service_info *user = user_of(applying->state, document);
		if (user)
			return error_set(err, -EEXIST, "the %s %s is used by %s", kind_name(request->kind),
					 document->name, user->service.name);
		ARRAY_PUSH(&found, document);
	}
	ARRAY_EACH(each, &found)
		if (!(*each)->removed)
			remove_document(applying, *each);
	return 0;
}

/* A version that is not the newest stays for as long as a service could be rolled back to it. */
void apply_collect_documents(struct state *state)
{
	bool is_due = state->has_loose_documents && state->documents.count > 0;
	state->has_loose_documents = false;
	if (!is_due)
		return;
	AUTO_ARRAY id_array used = { 0 };
	TABLE_EACH(service, state->services)
		ARRAY_EACH(version, &service->service.versions)
			ARRAY_EACH(use, &version->spec.documents)
				ARRAY_PUSH(&used, use->id);
	id_array_make_set(&used);
	for (size_t i = state->documents.count; i-- > 0;) {
		struct document *document = &state->documents.items[i];
		if (!id_set_has(&used, document->id) &&
		    state_document_named(state, document->kind, document->name) != document) {
			schema_clear(&document_schema, document);
			ARRAY_REMOVE(&state->documents, document);
		}
	}
}
