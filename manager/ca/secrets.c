#include "manager/ca/secrets.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "manager/ca/seal.h"
#include "proto/base/log.h"

static char *purpose_of(const char *name)
{
	return xasprintf("secret %s", name);
}

/* Digests the content under a key derived from its name, so that the log does not show which secrets are equal. */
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

void documents_seal(struct bytes cluster_key, document_array *documents)
{
	ARRAY_EACH(document, documents) {
		bytes_clear(&document->digest);
		document->digest = digest_of(cluster_key, document);
		document->size = (uint32_t)document->content.size;
		if (document->kind != DOCUMENT_SECRET)
			continue;
		AUTO_FREE char *purpose = purpose_of(document->name);
		struct bytes plain = document->content;
		document->content = seal(cluster_key, purpose, plain);
		OPENSSL_cleanse(plain.data ?: (void *)purpose, plain.size);
		bytes_clear(&plain);
	}
}

void documents_unseal(struct bytes cluster_key, document_use_array *uses)
{
	ARRAY_EACH(use, uses) {
		if (use->kind != DOCUMENT_SECRET)
			continue;
		AUTO_FREE char *purpose = purpose_of(use->name);
		struct buffer plain = { 0 };
		struct error err;
		/*
		 * Stop rather than start a task with an empty secret. The log has checksums, so it is this manager's
		 * key that is wrong.
		 */
		if (unseal(cluster_key, purpose, use->content, &plain, &err) < 0)
			log_fatal("the secret %s does not open with this manager's cluster key: %s", use->name,
				  err.message);
		bytes_clear(&use->content);
		use->content = buffer_take(&plain);
	}
}
