/* Keys and certificates: ECDSA P-256, with the subject O=cluster id, OU=role, CN=id, and a manager's epoch. */
#pragma once

#include <openssl/x509.h>

#include "proto/base/error.h"

#define DIGEST_SIZE 32
#define ROLE_AUTHORITY 0 /* the CA's own certificate */

struct principal {
	uint64_t cluster;
	uint64_t id;
	int role;       /* enum role */
	uint64_t epoch; /* a manager's; it is here so that one with no state yet can be told from an outdated one */
};

/* In wall time, to the second. */
struct validity {
	uint64_t issued_ms;
	uint64_t expires_ms;
};

#define AUTO_KEY AUTO(key_free)
#define AUTO_CERTIFICATE AUTO(certificate_free)
void key_free(EVP_PKEY **key);
void certificate_free(X509 **certificate);
/* For OpenSSL calls that only fail when memory or randomness runs out. */
void openssl_must(long succeeded);

EVP_PKEY *key_generate(void);
/* A daemon's id comes from its key, so a repeated join is the same join, and nobody can ask for another's id. */
uint64_t key_id(const EVP_PKEY *key);
char *key_to_pem(const EVP_PKEY *key);
EVP_PKEY *key_from_pem(const char *pem);
char *public_key_to_pem(const EVP_PKEY *key);
EVP_PKEY *public_key_from_pem(const char *pem);

/* Self-signed when `issuer` is NULL. */
X509 *certificate_make(const struct principal *subject, EVP_PKEY *key, uint64_t life_ms, X509 *issuer,
		       EVP_PKEY *issuer_key);
struct validity certificate_validity(const X509 *certificate);
bool validity_holds(struct validity validity, uint64_t now_ms);
/* Past 50 to 70% of its life, by `id`; or its life is not `wanted_life_ms`. */
bool validity_wants_renewal(struct validity validity, uint64_t id, uint64_t wanted_life_ms, uint64_t now_ms);
/* What the certificate claims; it takes a verified chain to believe it. */
bool certificate_principal(const X509 *certificate, struct principal *ret);
void certificate_digest(const X509 *certificate, uint8_t ret[DIGEST_SIZE]);
char *certificate_to_pem(const X509 *certificate);
X509 *certificate_from_pem(const char *pem);
