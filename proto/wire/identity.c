#include "proto/wire/identity.h"

#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/formats.h"
#include "proto/schema/record_file.h"
#include "proto/wire/certificate.h"
#include "proto/wire/methods.h"

static const struct field identity_fields[] = {
	FIELD(identity, 1, name, KIND_STRING),
	FIELD(identity, 2, key, KIND_STRING),
	FIELD(identity, 3, certificate, KIND_STRING),
	FIELD(identity, 4, ca_certificate, KIND_STRING),
	FIELD(identity, 5, managers, KIND_STRING, .array = true),
	FIELD(identity, 6, cluster_key, KIND_BYTES),
	FIELD(identity, 7, address, KIND_STRING),
	FIELD(identity, 8, sealed_ca_key, KIND_BYTES),
};
const struct schema identity_schema = SCHEMA(identity, identity_fields);

int identity_file_load(const char *path, struct identity *ret, struct error *err)
{
	return record_file_load(path, IDENTITY_FORMAT, &identity_schema, ret, err);
}

int identity_file_save(const char *path, const struct identity *identity, struct error *err)
{
	return record_file_save(path, IDENTITY_FORMAT, &identity_schema, identity, err);
}

int identity_save(const char *directory, const struct identity *identity, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/identity", directory);
	return identity_file_save(path, identity, err);
}

static char *draft_path(const char *directory)
{
	return xasprintf("%s/identity.draft", directory);
}

int identity_load(const char *directory, int role, const struct token *token, struct identity *ret, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/identity", directory);
	int r = identity_file_load(path, ret, err);
	if (r < 0)
		return r;
	AUTO_CERTIFICATE X509 *certificate = certificate_from_pem(ret->certificate);
	struct principal principal;
	if (!certificate_principal(certificate, &principal))
		return error_set(err, -EBADMSG, "%s is damaged: it holds no certificate", path);
	if (principal.role != role)
		return error_set(err, -EINVAL, "the data directory %s belongs to %s; each daemon needs its own",
				 directory, principal.role == ROLE_MANAGER ? "a manager" : "an agent");
	AUTO_CERTIFICATE X509 *authority = certificate_from_pem(ret->ca_certificate);
	uint8_t digest[DIGEST_SIZE] = { 0 };
	if (authority)
		certificate_digest(authority, digest);
	if (token && memcmp(digest, token->ca_digest, DIGEST_SIZE) != 0)
		return error_set(
			err, -EACCES,
			"the data directory %s belongs to another cluster than the token; use an empty one to join",
			directory);
	return 0;
}

int identity_draft(const char *directory, struct identity *ret, struct error *err)
{
	AUTO_FREE char *path = draft_path(directory);
	SCOPED(identity, draft);
	int r = identity_file_load(path, &draft, err);
	if (r == -ENOENT) {
		AUTO_KEY EVP_PKEY *key = key_generate();
		draft.key = key_to_pem(key);
		r = identity_file_save(path, &draft, err);
	}
	if (r == 0)
		*ret = (struct identity){ .key = TAKE(draft.key) };
	return r;
}

bool identity_has_draft(const char *directory)
{
	AUTO_FREE char *path = draft_path(directory);
	return file_exists(path);
}

int identity_commit(const char *directory, const struct identity *identity, struct error *err)
{
	/* One rename ends the draft and begins the identity, so a crash leaves exactly one of them. */
	AUTO_FREE char *draft = draft_path(directory);
	AUTO_FREE char *path = xasprintf("%s/identity", directory);
	int r = identity_file_save(draft, identity, err);
	return r < 0 ? r : file_rename_durably(draft, path, err);
}
