/* Secrets and configs. */
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "store/state/apply.h"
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

int apply_check_documents(const struct state *state, const struct services_put *put, struct error *err)
{
	ARRAY_EACH(wanted, &put->documents) {
		int r = check_owner(state, put, wanted, err);
		if (r < 0)
			return r;
	}
	ARRAY_EACH(definition, &put->services) {
		uint64_t sum = 0;
		ARRAY_EACH(use, &definition->spec.documents) {
			const struct document *document = find_in(&put->documents, use->kind, use->name)
								  ?: state_document_named(state, use->kind, use->name);
			if (!document)
				return error_set(err, -ENOENT,
						 "%s uses the %s %s, and there is none; make it with `ctl %s create`",
						 definition->name, kind_name(use->kind), use->name,
						 kind_name(use->kind));
			sum += document->size;
		}
		if (sum > LARGEST_SUM)
			return error_set(err, -EINVAL, "%s: expected at most %s of secrets and configs",
					 definition->name, size_text(LARGEST_SUM).text);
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
		struct document next = { applying_new_id(applying),
					 wanted->kind,
					 wanted->name,
					 existing ? existing->version + 1 : 1,
					 *put->stack ? put->stack : NULL,
					 applying->now_ms,
					 wanted->size,
					 wanted->content,
					 wanted->digest };
		tell(applying, &next, existing ? ACTION_UPDATED : ACTION_CREATED);
		schema_copy(&document_schema, ARRAY_ADD(&state->documents), &next);
		state->has_loose_documents = true;
	}
}

bool apply_resolve_documents(const struct state *state, struct service_spec *spec)
{
	bool has_changed = false;
	ARRAY_EACH(use, &spec->documents) {
		const struct document *newest = state_document_named(state, use->kind, use->name);
		has_changed |= newest && newest->id != use->id;
		use->id = newest ? newest->id : use->id;
	}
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
