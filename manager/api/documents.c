#include "manager/api/documents.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "manager/api/api.h"
#include "manager/ca/seal.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "store/state/lookup.h"

static char *purpose_of(const char *name)
{
	return xasprintf("secret %s", name);
}

/* Under a key of its own for each name, so that equal secrets cannot be told from the log. */
static struct bytes digest_of(struct bytes cluster_key, const struct document *document)
{
	AUTO_FREE char *label = xasprintf("digest %d %s", document->kind, document->name);
	uint8_t key[SHA256_DIGEST_LENGTH], digest[SHA256_DIGEST_LENGTH];
	must_have(HMAC(EVP_sha256(), cluster_key.data, (int)cluster_key.size, (const uint8_t *)label, strlen(label),
		       key, NULL));
	must_have(HMAC(EVP_sha256(), key, sizeof(key), document->content.data ?: key, document->content.size, digest,
		       NULL));
	return bytes_copy((struct bytes){ digest, sizeof(digest) });
}

void documents_seal(const struct manager *manager, document_array *documents)
{
	ARRAY_EACH(document, documents) {
		bytes_clear(&document->digest);
		document->digest = digest_of(manager->identity.cluster_key, document);
		document->size = (uint32_t)document->content.size;
		if (document->kind != DOCUMENT_SECRET)
			continue;
		AUTO_FREE char *purpose = purpose_of(document->name);
		struct bytes plain = document->content;
		document->content = seal(manager->identity.cluster_key, purpose, plain);
		OPENSSL_cleanse(plain.data ?: (void *)purpose, plain.size);
		bytes_clear(&plain);
	}
}

void documents_unseal(const struct manager *manager, document_use_array *uses)
{
	ARRAY_EACH(use, uses) {
		if (use->kind != DOCUMENT_SECRET)
			continue;
		AUTO_FREE char *purpose = purpose_of(use->name);
		struct buffer plain = { 0 };
		struct error err;
		/* The log has checksums, so it is this manager's key that is wrong; a task must not start with an empty
		 * secret. */
		if (unseal(manager->identity.cluster_key, purpose, use->content, &plain, &err) < 0)
			log_fatal("the secret %s does not open with this manager's cluster key: %s", use->name,
				  err.message);
		bytes_clear(&use->content);
		use->content = buffer_take(&plain);
	}
}

static void send_view(struct manager *manager, struct call *call, const struct document *document, bool with_content)
{
	AUTO_ARRAY string_array users = { 0 };
	TABLE_EACH(service, manager->state->services)
		ARRAY_EACH(use, &service_current(&service->service)->spec.documents)
			if (!service->service.removed && use->kind == document->kind &&
			    text_equal(use->name, document->name) && !text_listed(&users, service->service.name))
				ARRAY_PUSH(&users, service->service.name);
	const char *content = (const char *)document->content.data ?: "";
	bool is_shown =
		with_content && document->kind == DOCUMENT_CONFIG && text_is_utf8(content, document->content.size);
	AUTO_FREE char *text = is_shown ? xstrndup(content, document->content.size) : NULL;
	call_item(call, &(struct document_view){ document->id, document->name, document->stack, document->version,
						 document->created_ms, document->size, users, text });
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
		ARRAY_EACH(document, &state->documents)
			if (state_document_named(state, request->kind, document->name) == document)
				ARRAY_PUSH(&found, document);
		ARRAY_SORT(&found, compare_names);
	}
	ARRAY_EACH(document, &found)
		send_view(manager, call, *document, request->names.count > 0);
	call_reply(call, NULL);
}
