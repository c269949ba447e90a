/*
 * The encrypted bytes on their way into and out of a TLS session. OpenSSL's own memory BIO keeps its largest size for
 * good and wipes all of that after each write, while these hold nothing between messages.
 */
#pragma once

#include <openssl/ssl.h>

#include "proto/base/buffer.h"

struct tls_buffers {
	struct buffer received; /* the owner adds to it; it is empty once the session has read it all */
	size_t read;            /* how much of that the session has read */
	struct buffer to_send;  /* the owner empties it */
};

/* `buffers` must outlive the session. */
void tls_buffers_attach(struct tls_buffers *buffers, SSL *session);
void tls_buffers_clear(struct tls_buffers *buffers);
