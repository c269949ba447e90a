/* Mutual TLS 1.3. Peers are known by the cluster's CA and their certificate's subject, never by host name. */
#pragma once

#include <openssl/ssl.h>

#include "proto/wire/identity.h"
#include "proto/wire/token.h"

#define AUTHORITY_REPLACED "the cluster's CA was rotated, and the old one's certificates are refused"

struct tls {
	SSL_CTX *context;
	X509 *authority;                /* NULL for a joiner */
	uint8_t ca_digest[DIGEST_SIZE]; /* a joiner knows the CA only by this */
	struct principal self;
	struct validity validity;
	bool is_for_contexts; /* it turns away joiners, agents and managers */
	/* While the CA is rotated, a manager answers with these credentials whoever asks for their CA. Borrowed. */
	const struct tls *next;
};

int tls_for_member(const struct identity *identity, struct tls **ret, struct error *err);
/* For a manager's port for Docker's clients. It takes TLS 1.2 too, since docker-py before 6.0 speaks nothing newer. */
int tls_for_contexts(const struct identity *identity, struct tls **ret, struct error *err);
/* A joiner shows a self-signed certificate, which proves its key and allows it only to ask to join. */
int tls_for_joiner(const char *key_pem, const struct token *token, struct tls **ret, struct error *err);
/* New connections show this certificate, which must be of the same key. Open ones go on as they are. */
int tls_renew(struct tls *tls, const char *certificate_pem, struct error *err);
/* New connections use this identity's key, certificate and CA. Nothing changes if it fails. */
int tls_replace(struct tls *tls, const struct identity *identity, struct error *err);
/* Whether the CA that certified an open connection's peer is still accepted. Joiners and local users have none. */
bool tls_still_accepts(const struct tls *tls, const struct principal *peer);
void tls_free(struct tls **tls);

/* What a handshake found out. */
struct tls_result {
	struct principal peer;
	int code; /* -EACCES if the peer was refused */
	char reason[200];
};

/* Makes a session that has yet to get its buffers. It writes to `handshake`, which must outlive it. */
SSL *tls_session(const struct tls *tls, bool is_server, struct tls_result *handshake);
