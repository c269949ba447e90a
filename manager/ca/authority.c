#include "manager/ca/authority.h"

#include "manager/ca/seal.h"
#include "proto/base/id.h"
#include "proto/model/node.h"
#include "proto/wire/methods.h"

#define AUTHORITY_LIFE_MS (DAY_MS * 365 * 20)
#define CA_KEY "CA's key"

static const char *const secret_purposes[] = { [NODE_WORKER] = "worker token", [NODE_MANAGER] = "manager token" };

void authority_found(struct identity *founder, struct cluster *cluster)
{
	cluster->id = id_random();
	AUTO(authority_close) struct authority authority = { .cluster = cluster->id, .key = key_generate() };
	authority.certificate = certificate_make(
		&(struct principal){ .cluster = cluster->id, .id = cluster->id, .role = ROLE_AUTHORITY }, authority.key,
		AUTHORITY_LIFE_MS, NULL, NULL);
	AUTO_KEY EVP_PKEY *founder_key = must_have(key_from_pem(founder->key));
	founder->certificate = authority_issue(&authority, founder_key, ROLE_MANAGER, cluster->epoch,
					       cluster->settings.certificate_life_ms);
	founder->ca_certificate = certificate_to_pem(authority.certificate);
	founder->cluster_key = random_secret(CLUSTER_KEY_SIZE);

	AUTO_FREE char *pem = key_to_pem(authority.key);
	cluster->sealed_ca_key = seal(founder->cluster_key, CA_KEY, (struct bytes){ (uint8_t *)pem, strlen(pem) });
	founder->sealed_ca_key = bytes_copy(cluster->sealed_ca_key);
	cluster->sealed_worker_secret = authority_new_secret(founder, NODE_WORKER);
	cluster->sealed_manager_secret = authority_new_secret(founder, NODE_MANAGER);
}

int authority_open(const struct identity *identity, struct authority *ret, struct error *err)
{
	AUTO_BUFFER struct buffer pem = { 0 };
	int r = unseal(identity->cluster_key, CA_KEY, identity->sealed_ca_key, &pem, err);
	if (r < 0)
		return r;
	AUTO_CERTIFICATE X509 *certificate = certificate_from_pem(identity->ca_certificate);
	AUTO_KEY EVP_PKEY *key = key_from_pem(buffer_text(&pem));
	struct principal principal;
	if (!key || !certificate_principal(certificate, &principal) || !X509_check_private_key(certificate, key))
		return error_set(err, -EBADMSG, "the CA's certificate and key do not belong together");
	*ret = (struct authority){ principal.cluster, TAKE(certificate), TAKE(key) };
	return 0;
}

void authority_close(struct authority *authority)
{
	certificate_free(&authority->certificate);
	key_free(&authority->key);
}

char *authority_issue(const struct authority *authority, EVP_PKEY *key, int role, uint64_t epoch, uint64_t life_ms)
{
	struct principal subject = { .cluster = authority->cluster,
				     .id = key_id(key),
				     .role = role,
				     .epoch = role == ROLE_MANAGER ? epoch : 0 };
	AUTO_CERTIFICATE X509 *certificate =
		certificate_make(&subject, key, life_ms, authority->certificate, authority->key);
	return certificate_to_pem(certificate);
}

int authority_certify_self(struct identity *identity, uint64_t epoch, uint64_t life_ms, struct error *err)
{
	AUTO(authority_close) struct authority authority = { 0 };
	int r = authority_open(identity, &authority, err);
	if (r < 0)
		return r;
	AUTO_KEY EVP_PKEY *key = must_have(key_from_pem(identity->key));
	free(identity->certificate);
	identity->certificate = authority_issue(&authority, key, ROLE_MANAGER, epoch, life_ms);
	return 0;
}

struct bytes authority_new_secret(const struct identity *identity, int node_role)
{
	AUTO(bytes_clear) struct bytes secret = random_secret(SECRET_SIZE);
	return seal(identity->cluster_key, secret_purposes[node_role], secret);
}

static int open_secret(const struct cluster *cluster, const struct identity *identity, int node_role,
		       uint8_t ret[SECRET_SIZE], struct error *err)
{
	AUTO_BUFFER struct buffer secret = { 0 };
	int r = unseal(identity->cluster_key, secret_purposes[node_role],
		       node_role == NODE_MANAGER ? cluster->sealed_manager_secret : cluster->sealed_worker_secret,
		       &secret, err);
	if (r < 0)
		return r;
	if (secret.size != SECRET_SIZE)
		return error_set(err, -EBADMSG, "the %s is damaged; rotate it", secret_purposes[node_role]);
	memcpy(ret, secret.data, SECRET_SIZE);
	return 0;
}

int authority_token(const struct cluster *cluster, const struct identity *identity, int node_role, char **ret,
		    struct error *err)
{
	struct token token;
	AUTO_CERTIFICATE X509 *certificate = must_have(certificate_from_pem(identity->ca_certificate));
	certificate_digest(certificate, token.ca_digest);
	int r = open_secret(cluster, identity, node_role, token.secret, err);
	if (r == 0)
		*ret = token_text(&token);
	return r;
}

int authority_role_of(const struct cluster *cluster, const struct identity *identity, struct bytes secret,
		      struct error *err)
{
	for (int role = NODE_WORKER; role <= NODE_MANAGER; role++) {
		uint8_t valid[SECRET_SIZE];
		int r = open_secret(cluster, identity, role, valid, err);
		if (r < 0)
			return r;
		if (secret.size == SECRET_SIZE && CRYPTO_memcmp(secret.data, valid, SECRET_SIZE) == 0)
			return role;
	}
	return error_set(err, -EACCES, "the token is not valid for this cluster; it may have been rotated");
}
