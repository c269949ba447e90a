#include "agent/net/resolvers.h"

#include <netdb.h>

#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/wire/address.h"

static bool add_server(struct resolvers *resolvers, const char *host, const char *port)
{
	struct addrinfo *found, hints = { AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_DGRAM };
	if (getaddrinfo(host, port, &hints, &found) != 0)
		return false;
	memcpy(ARRAY_ADD(&resolvers->servers), found->ai_addr, MIN(found->ai_addrlen, sizeof(union socket_address)));
	freeaddrinfo(found);
	return true;
}

int resolvers_add(struct resolvers *resolvers, const char *text, struct error *err)
{
	struct address address;
	if (add_server(resolvers, text, "53") ||
	    (address_parse(text, &address, err) == 0 && add_server(resolvers, address.host, address.port)))
		return 0;
	return error_set(err, -EINVAL, "expected an IP address with an optional port, not \"%.80s\"", text);
}

static void add_line(struct resolvers *resolvers, const char *line)
{
	AUTO(string_array_clear) string_array words = { 0 };
	text_split(line, " \t", &words);
	if (words.count < 2 || strchr("#;", words.items[0][0]))
		return;
	bool is_search = text_equal(words.items[0], "search") || text_equal(words.items[0], "domain");
	if (is_search)
		string_array_clear(&resolvers->search);
	if (is_search || text_equal(words.items[0], "options")) {
		for (size_t i = 1; i < words.count && !strchr("#;", words.items[i][0]); i++)
			ARRAY_PUSH(is_search ? &resolvers->search : &resolvers->options, xstrdup(words.items[i]));
	} else if (!text_equal(words.items[0], "nameserver")) {
		ARRAY_PUSH(&resolvers->other_lines, xstrdup(line));
	} else if (add_server(resolvers, words.items[1], "53")) {
		ARRAY_PUSH(&resolvers->server_names, xstrdup(words.items[1]));
	}
}

void resolvers_add_from_text(struct resolvers *resolvers, const char *text)
{
	AUTO(string_array_clear) string_array lines = { 0 };
	text_split(text, "\r\n", &lines);
	ARRAY_EACH(line, &lines)
		add_line(resolvers, *line);
}

void resolvers_add_from_host(struct resolvers *resolvers)
{
	AUTO_BUFFER struct buffer file = { 0 };
	struct error ignored;
	file_read("/etc/resolv.conf", 1 << 16, &file, &ignored);
	resolvers_add_from_text(resolvers, buffer_text(&file));
}

void resolvers_clear(struct resolvers *resolvers)
{
	array_clear(&resolvers->servers);
	string_array_clear(&resolvers->server_names);
	string_array_clear(&resolvers->search);
	string_array_clear(&resolvers->options);
	string_array_clear(&resolvers->other_lines);
}
