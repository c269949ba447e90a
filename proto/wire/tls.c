#include "proto/wire/tls.h"

#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/model/cluster.h"
#include "proto/wire/methods.h"

/*
 * A member dials with this server name to say that it has the CA. Not sending that saves a third of the handshake. The
 * id of any CA but the first goes before it.
 */
#define FROM_A_MEMBER "member.paddock"

static char *server_name_of(const struct tls *tls)
{
	return tls->self.authority == 0 ? xstrdup(FROM_A_MEMBER)
					: xasprintf("%s." FROM_A_MEMBER, id_text(tls->self.authority).text);
}

static int refuse(X509_STORE_CTX *store, struct tls_result *handshake, const char *reason, const char *detail)
{
	handshake->code = -EACCES;
	snprintf(handshake->reason, sizeof(handshake->reason), "%s%s", reason, detail);
	X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
	return 0;
}

/* A joiner knows the CA only by its digest, and finds it in what the manager sent along. */
static X509 *find_authority(X509_STORE_CTX *store, const struct tls *tls, const struct principal *peer)
{
	if (tls->authority && peer->cluster != tls->self.cluster)
		return NULL;
	if (tls->authority)
		return tls->next && peer->authority == tls->next->self.authority ? tls->next->authority
										 : tls->authority;
	const STACK_OF(X509) *sent = X509_STORE_CTX_get0_untrusted(store);
	for (int i = 0; i < sk_X509_num(sent); i++) {
		uint8_t digest[DIGEST_SIZE];
		certificate_digest(sk_X509_value(sent, i), digest);
		if (memcmp(digest, tls->ca_digest, DIGEST_SIZE) == 0)
			return sk_X509_value(sent, i);
	}
	return NULL;
}

static bool chain_is_valid(X509_STORE_CTX *store, X509 *authority)
{
	STACK_OF(X509) *trusted = must_have(sk_X509_new_null());
	openssl_must(sk_X509_push(trusted, authority));
	X509_STORE_CTX_set0_trusted_stack(store, trusted);
	bool valid = X509_verify_cert(store) == 1;
	X509_STORE_CTX_set0_trusted_stack(store, NULL);
	sk_X509_free(trusted);
	return valid;
}

bool tls_still_accepts(const struct tls *tls, const struct principal *peer)
{
	return peer->cluster == 0 || peer->authority == tls->self.authority ||
	       (tls->next && peer->authority == tls->next->self.authority);
}

/* The peer's claim to a newer CA is not verified, so it decides only this advice. */
static const char *advice_on_authority(const struct tls *tls, const struct principal *peer)
{
	if (peer->authority < tls->self.authority)
		return "it has missed that";
	if (tls->self.role == ROLE_WORKER)
		return "restart this agent with a new join token, and it rejoins as the same node";
	return tls->self.role == ROLE_MANAGER
		       ? "remove this manager with `ctl manager rm`, empty its data directory and join it again"
		       : "ask an admin to make this context again";
}

static int verify_peer(X509_STORE_CTX *store, void *data)
{
	const struct tls *tls = data;
	const SSL *session = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx());
	struct tls_result *handshake = SSL_get_app_data(session);
	const X509 *leaf = X509_STORE_CTX_get0_cert(store);
	struct principal peer;
	if (!certificate_principal(leaf, &peer) || !X509_get0_pubkey(leaf))
		return refuse(store, handshake, "its certificate is not Paddock's", "");
	if (tls->is_for_contexts && !(peer.role & ANY_USER))
		return refuse(store, handshake, "it is not a context", "");
	if (peer.role == ROLE_JOINER && SSL_is_server(session)) {
		handshake->peer = (struct principal){ .id = key_id(X509_get0_pubkey(leaf)), .role = ROLE_JOINER };
		return 1;
	}
	X509 *authority = find_authority(store, tls, &peer);
	if (!authority)
		return refuse(store, handshake, "it belongs to another cluster",
			      tls->self.role == ROLE_JOINER ? " than the token, or the CA was rotated" : "");
	if (tls->authority && !tls_still_accepts(tls, &peer))
		return refuse(store, handshake, "the cluster's CA was rotated; ", advice_on_authority(tls, &peer));
	if (!chain_is_valid(store, authority))
		return refuse(store, handshake, "its certificate is refused: ",
			      X509_verify_cert_error_string(X509_STORE_CTX_get_error(store)));
	if (peer.role != ROLE_MANAGER && !((peer.role & (ROLE_WORKER | ANY_USER)) && SSL_is_server(session)))
		return refuse(store, handshake, "it is not a manager", "");
	handshake->peer = peer;
	return 1;
}

static bool asks_for(const SSL *session, const struct tls *tls)
{
	AUTO_FREE char *name = server_name_of(tls);
	return text_equal(SSL_get_servername(session, TLSEXT_NAMETYPE_host_name), name);
}

static int choose_certificates(SSL *session, void *data)
{
	const struct tls *tls = data;
	if (!SSL_is_server(session))
		return 1;
	/* Chosen here in either case, since the CA may have been replaced after the connection was accepted. */
	const struct tls *chosen = tls->next && asks_for(session, tls->next) ? tls->next : tls;
	X509 *certificate = SSL_CTX_get0_certificate(chosen->context);
	if (certificate != SSL_get_certificate(session) &&
	    !SSL_use_cert_and_key(session, certificate, SSL_CTX_get0_privatekey(chosen->context), NULL, true))
		return 0;
	return asks_for(session, chosen) || SSL_add1_chain_cert(session, chosen->authority);
}

static int tls_make(X509 *certificate, EVP_PKEY *key, X509 *authority, struct tls **ret, struct error *err)
{
	AUTO(tls_free) struct tls *tls = NEW(struct tls);
	SSL_CTX *context = tls->context = must_have(SSL_CTX_new(TLS_method()));
	if (!key || !certificate_principal(certificate, &tls->self) || !SSL_CTX_use_certificate(context, certificate) ||
	    !SSL_CTX_use_PrivateKey(context, key))
		return error_set(err, -EBADMSG, "our certificate and key are unusable, or do not belong together");
	tls->validity = certificate_validity(certificate);
	if (authority) {
		openssl_must(X509_up_ref(authority));
		tls->authority = authority;
		SSL_CTX_set_cert_cb(context, choose_certificates, tls);
	}
	openssl_must(SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION));
	/*
	 * Prefer the certificates' own curve. Some hosts prefer P-384, with which a handshake costs four times as much.
	 */
	openssl_must(SSL_CTX_set1_groups_list(context, "P-256:X25519:P-384"));
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
	SSL_CTX_set_cert_verify_callback(context, verify_peer, tls);
	/* Turn resumption off, since a resumed session would skip verify_peer. */
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
	openssl_must(SSL_CTX_set_num_tickets(context, 0));
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
	*ret = TAKE(tls);
	return 0;
}

int tls_for_member(const struct identity *identity, struct tls **ret, struct error *err)
{
	AUTO_KEY EVP_PKEY *key = key_from_pem(identity->key);
	AUTO_CERTIFICATE X509 *certificate = certificate_from_pem(identity->certificate);
	AUTO_CERTIFICATE X509 *authority = certificate_from_pem(identity->ca_certificate);
	if (!authority)
		return error_set(err, -EBADMSG, "the cluster's CA certificate is unusable");
	return tls_make(certificate, key, authority, ret, err);
}

int tls_for_contexts(const struct identity *identity, struct tls **ret, struct error *err)
{
	int r = tls_for_member(identity, ret, err);
	if (r < 0)
		return r;
	(*ret)->is_for_contexts = true;
	SSL_CTX *context = (*ret)->context;
	openssl_must(SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION));
	openssl_must(SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20"));
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
	return 0;
}

int tls_for_joiner(const char *key_pem, const struct token *token, struct tls **ret, struct error *err)
{
	AUTO_KEY EVP_PKEY *key = key_from_pem(key_pem);
	if (!key)
		return error_set(err, -EBADMSG, "our key is unusable");
	struct principal self = { .id = key_id(key), .role = ROLE_JOINER };
	AUTO_CERTIFICATE X509 *certificate = certificate_make(&self, key, DAY_MS, NULL, NULL);
	int r = tls_make(certificate, key, NULL, ret, err);
	if (r == 0)
		memcpy((*ret)->ca_digest, token->ca_digest, DIGEST_SIZE);
	return r;
}

int tls_renew(struct tls *tls, const char *certificate_pem, struct error *err)
{
	AUTO_CERTIFICATE X509 *certificate = certificate_from_pem(certificate_pem);
	if (!certificate || !X509_check_private_key(certificate, SSL_CTX_get0_privatekey(tls->context)) ||
	    !SSL_CTX_use_certificate(tls->context, certificate))
		return error_set(err, -EBADMSG, "the new certificate is not of our key");
	tls->validity = certificate_validity(certificate);
	return 0;
}

int tls_replace(struct tls *tls, const struct identity *identity, struct error *err)
{
	AUTO(tls_free) struct tls *fresh = NULL;
	int r = tls_for_member(identity, &fresh, err);
	if (r < 0)
		return r;
	/* Handshakes that are under way point to `tls` and its context, so those two stay. */
	openssl_must(SSL_CTX_use_cert_and_key(tls->context, SSL_CTX_get0_certificate(fresh->context),
					      SSL_CTX_get0_privatekey(fresh->context), NULL, true));
	X509_free(tls->authority);
	tls->authority = TAKE(fresh->authority);
	tls->self = fresh->self;
	tls->validity = fresh->validity;
	return 0;
}

void tls_free(struct tls **tls)
{
	if (*tls) {
		SSL_CTX_free((*tls)->context);
		X509_free((*tls)->authority);
	}
	free(TAKE(*tls));
}

SSL *tls_session(const struct tls *tls, bool is_server, struct tls_result *handshake)
{
	SSL *session = must_have(SSL_new(tls->context));
	SSL_set_app_data(session, handshake);
	if (!is_server && tls->authority) {
		AUTO_FREE char *name = server_name_of(tls);
		openssl_must(SSL_set_tlsext_host_name(session, name));
	}
	(is_server ? SSL_set_accept_state : SSL_set_connect_state)(session);
	return session;
}
