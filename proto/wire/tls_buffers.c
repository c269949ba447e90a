#include "proto/wire/tls_buffers.h"

#include "proto/wire/certificate.h"

static int read_received(BIO *bio, char *into, size_t most, size_t *ret_size)
{
	struct tls_buffers *buffers = BIO_get_data(bio);
	*ret_size = MIN(most, buffers->received.size - buffers->read);
	BIO_clear_retry_flags(bio);
	if (*ret_size == 0) {
		BIO_set_retry_read(bio);
		return 0;
	}
	memcpy(into, buffers->received.data + buffers->read, *ret_size);
	buffers->read += *ret_size;
	if (buffers->read == buffers->received.size) {
		buffer_clear(&buffers->received);
		buffers->read = 0;
	}
	return 1;
}

static int write_to_send(BIO *bio, const char *data, size_t size, size_t *ret_size)
{
	struct tls_buffers *buffers = BIO_get_data(bio);
	buffer_add(&buffers->to_send, data, size);
	*ret_size = size;
	return 1;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
	return command == BIO_CTRL_FLUSH;
}

void tls_buffers_attach(struct tls_buffers *buffers, SSL *session)
{
	static BIO_METHOD *method; /* streams are made on one thread only */
	if (!method) {
		method = must_have(BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "buffers"));
		openssl_must(BIO_meth_set_read_ex(method, read_received));
		openssl_must(BIO_meth_set_write_ex(method, write_to_send));
		openssl_must(BIO_meth_set_ctrl(method, control));
	}
	BIO *bio = must_have(BIO_new(method));
	BIO_set_data(bio, buffers);
	BIO_set_init(bio, true);
	SSL_set_bio(session, bio, bio);
}

void tls_buffers_clear(struct tls_buffers *buffers)
{
	buffer_clear(&buffers->received);
	buffer_clear(&buffers->to_send);
}
