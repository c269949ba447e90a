/* The listing of secrets and configs. */
#include "store/state/documents.h"
#include "manager/api/api.h"
#include "proto/base/text.h"
#include "store/state/lookup.h"
#include "store/state/references.h"

static void send_view(struct manager *manager, struct call *call, const struct document *document, bool with_content)
{
	AUTO_ARRAY string_array users = { 0 };
	for (const struct name_link *link = references_to(manager->state, document->kind, document->name); link;
	     link = link->next)
		ARRAY_PUSH(&users, ((const struct service_info *)link->item)->service.name);
	const char *content = (const char *)document->content.data ?: "";
	bool is_shown =
		with_content && document->kind == DOCUMENT_CONFIG && text_is_utf8(content, document->content.size);
	AUTO_FREE char *text = is_shown ? xstrndup(content, document->content.size) : NULL;
	call_item(call, &(struct document_view){ .id = document->id,
						 .name = document->name,
						 .stack = document->stack,
						 .version = document->version,
						 .created_ms = document->created_ms,
						 .size = document->size,
						 .services = users,
						 .content = text });
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp((*(const struct document *const *)a)->name, (*(const struct document *const *)b)->name);
}

void handle_document_list(struct manager *manager, struct call *call)
{
	const struct document_request *request = call->request;
	const struct state *state = manager->state;
	AUTO_ARRAY ARRAY(struct document *) found = { 0 };
	struct error err;
	ARRAY_EACH(name, &request->names)
		if (api_failed(call, lookup_document(state, request->kind, *name, ARRAY_ADD(&found), &err), &err))
			return;
	if (request->names.count == 0) {
		OBJECTS_EACH(document, document, &state->documents)
			if (state_document_named(state, request->kind, document->name) == document)
				ARRAY_PUSH(&found, document);
		ARRAY_SORT(&found, compare_names);
	}
	ARRAY_EACH(document, &found)
		send_view(manager, call, *document, request->names.count > 0);
	call_reply(call, NULL);
}
