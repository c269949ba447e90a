#include "manager/ca/authority.h"

#include <openssl/rand.h>

#include "proto/base/id.h"
#include "proto/model/node.h"
#include "proto/wire/methods.h"

/* AES-256-GCM. Sealed bytes are the nonce, the tag, then the ciphertext. */
enum { CLUSTER_KEY_SIZE = 32, NONCE_SIZE = 12, TAG_SIZE = 16, SEAL_HEAD_SIZE = NONCE_SIZE + TAG_SIZE };

struct secrets {
	char *ca_key;
	struct bytes worker_secret;
	struct bytes manager_secret;
};
static const struct field secrets_fields[] = {
	FIELD(secrets, 1, ca_key, KIND_STRING),
	FIELD(secrets, 2, worker_secret, KIND_BYTES),
	FIELD(secrets, 3, manager_secret, KIND_BYTES),
};
static const struct schema secrets_schema = SCHEMA(secrets, secrets_fields);

static struct bytes random_bytes(size_t size)
{
	struct bytes bytes = { xcalloc(1, size), size };
	openssl_must(RAND_priv_bytes(bytes.data, (int)size));
	return bytes;
}

/* Works in place, in either direction. */
static bool run_cipher(struct bytes key, struct bytes sealed, bool seal)
{
	if (key.size != CLUSTER_KEY_SIZE || sealed.size <= SEAL_HEAD_SIZE)
		return false;
	uint8_t *tag = sealed.data + NONCE_SIZE, *text = sealed.data + SEAL_HEAD_SIZE;
	int size;
	EVP_CIPHER_CTX *cipher = must_have(EVP_CIPHER_CTX_new());
	bool done = EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key.data, sealed.data, seal) &&
		    EVP_CipherUpdate(cipher, text, &size, text, (int)(sealed.size - SEAL_HEAD_SIZE)) &&
		    (seal || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, tag) > 0) &&
		    EVP_CipherFinal_ex(cipher, text + size, &size) &&
		    (!seal || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, tag) > 0);
	EVP_CIPHER_CTX_free(cipher);
	return done;
}

static struct bytes seal(struct bytes key, const struct secrets *secrets)
{
	AUTO(bytes_clear) struct bytes head = random_bytes(SEAL_HEAD_SIZE);
	struct buffer sealed = { 0 };
	buffer_add(&sealed, head.data, head.size);
	schema_pack(&secrets_schema, secrets, &sealed);
	openssl_must(run_cipher(key, buffer_view(&sealed), true));
	return buffer_take(&sealed);
}

void authority_found(struct identity *founder, struct cluster *cluster)
{
	cluster->id = id_random();
	AUTO(authority_close) struct authority authority = { .cluster = cluster->id, .key = key_generate() };
	authority.certificate = certificate_make(&(struct principal){ cluster->id, cluster->id, ROLE_AUTHORITY },
						 authority.key, NULL, NULL);
	AUTO_KEY EVP_PKEY *founder_key = must_have(key_from_pem(founder->key));
	founder->certificate = authority_issue(&authority, founder_key, ROLE_MANAGER);
	founder->ca_certificate = certificate_to_pem(authority.certificate);
	founder->cluster_key = random_bytes(CLUSTER_KEY_SIZE);

	SCOPED(secrets, secrets);
	secrets = (struct secrets){ key_to_pem(authority.key), random_bytes(SECRET_SIZE), random_bytes(SECRET_SIZE) };
	cluster->sealed_secrets = seal(founder->cluster_key, &secrets);
}

int authority_open(const struct cluster *cluster, const struct identity *identity, struct authority *ret,
		   struct error *err)
{
	AUTO(bytes_clear) struct bytes opened = bytes_copy(cluster->sealed_secrets);
	SCOPED(secrets, secrets);
	if (!run_cipher(identity->cluster_key, opened, false) ||
	    schema_unpack(&secrets_schema, (struct bytes){ opened.data + SEAL_HEAD_SIZE, opened.size - SEAL_HEAD_SIZE },
			  &secrets, err) < 0 ||
	    secrets.worker_secret.size != SECRET_SIZE || secrets.manager_secret.size != SECRET_SIZE)
		return error_set(err, -EIO, "this manager's cluster key does not open the cluster's secrets");
	*ret = (struct authority){ cluster->id, must_have(certificate_from_pem(identity->ca_certificate)),
				   must_have(key_from_pem(secrets.ca_key)) };
	memcpy(ret->secrets[NODE_WORKER], secrets.worker_secret.data, SECRET_SIZE);
	memcpy(ret->secrets[NODE_MANAGER], secrets.manager_secret.data, SECRET_SIZE);
	return 0;
}

void authority_close(struct authority *authority)
{
	certificate_free(&authority->certificate);
	key_free(&authority->key);
}

char *authority_token(const struct authority *authority, int node_role)
{
	struct token token;
	certificate_digest(authority->certificate, token.ca_digest);
	memcpy(token.secret, authority->secrets[node_role], SECRET_SIZE);
	return token_text(&token);
}

int authority_role_of(const struct authority *authority, struct bytes secret)
{
	for (int role = NODE_WORKER; role <= NODE_MANAGER; role++)
		if (secret.size == SECRET_SIZE &&
		    CRYPTO_memcmp(secret.data, authority->secrets[role], SECRET_SIZE) == 0)
			return role;
	return -EACCES;
}

char *authority_issue(const struct authority *authority, EVP_PKEY *key, int role)
{
	struct principal subject = { authority->cluster, key_id(key), role };
	AUTO_CERTIFICATE X509 *certificate = certificate_make(&subject, key, authority->certificate, authority->key);
	return certificate_to_pem(certificate);
}
