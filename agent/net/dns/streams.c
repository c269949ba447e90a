#include "agent/net/dns/streams.h"

#include <errno.h>
#include <netinet/in.h>

enum { LENGTH_SIZE = 2, READ_SIZE = 8192 };

void dns_stream_add(struct buffer *stream, struct bytes message)
{
	buffer_add(stream, &(uint16_t){ htons((uint16_t)message.size) }, LENGTH_SIZE);
	buffer_add(stream, message.data, message.size);
}

bool dns_stream_first(const struct buffer *stream, struct bytes *ret)
{
	if (stream->size < LENGTH_SIZE)
		return false;
	*ret = (struct bytes){ stream->data + LENGTH_SIZE, (size_t)(stream->data[0] << 8 | stream->data[1]) };
	return stream->size >= LENGTH_SIZE + ret->size;
}

void dns_stream_drop_first(struct buffer *stream, struct bytes first)
{
	buffer_drop_front(stream, LENGTH_SIZE + first.size);
}

bool dns_stream_receive(int fd, struct buffer *stream)
{
	uint8_t data[READ_SIZE];
	ssize_t size = recv(fd, data, sizeof(data), 0);
	if (size > 0)
		buffer_add(stream, data, (size_t)size);
	return size > 0 || (size < 0 && errno == EAGAIN);
}

bool dns_stream_send(int fd, struct buffer *stream)
{
	ssize_t size = stream->size > 0 ? send(fd, stream->data, stream->size, MSG_NOSIGNAL) : 0;
	if (size > 0)
		buffer_drop_front(stream, (size_t)size);
	return size >= 0 || errno == EAGAIN;
}
