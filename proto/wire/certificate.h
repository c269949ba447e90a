/* Keys and certificates: ECDSA P-256, with the subject O=cluster id, OU=role, CN=id. */
#pragma once

#include <openssl/x509.h>

#include "proto/base/error.h"

#define DIGEST_SIZE 32
#define ROLE_AUTHORITY 0 /* the CA's own certificate */

struct principal {
	uint64_t cluster;
	uint64_t id;
	int role; /* enum role */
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

/* Self-signed when `issuer` is NULL. */
X509 *certificate_make(const struct principal *subject, EVP_PKEY *key, X509 *issuer, EVP_PKEY *issuer_key);
/* What the certificate claims; it takes a verified chain to believe it. */
bool certificate_principal(const X509 *certificate, struct principal *ret);
void certificate_digest(const X509 *certificate, uint8_t ret[DIGEST_SIZE]);
char *certificate_to_pem(const X509 *certificate);
X509 *certificate_from_pem(const char *pem);
