/* DNS messages over TCP, where each comes after its length in two bytes. */
#pragma once

#include "proto/base/buffer.h"

void dns_stream_add(struct buffer *stream, struct bytes message);
/* Whether the stream begins with a whole message. `ret` points into the stream. */
bool dns_stream_first(const struct buffer *stream, struct bytes *ret);
void dns_stream_drop_first(struct buffer *stream, struct bytes first);
/* Appends what can be read now. Returns false at the end of the stream, or on an error. */
bool dns_stream_receive(int fd, struct buffer *stream);
/* Sends and removes as much as the socket takes now. Returns false on an error. */
bool dns_stream_send(int fd, struct buffer *stream);
