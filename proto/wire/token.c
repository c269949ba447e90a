#include "proto/wire/token.h"

#include "proto/base/text.h"

#define PREFIX "PDK1"

static void add_part(struct buffer *text, const uint8_t *data, size_t size)
{
	buffer_add_text(text, "-");
	for (size_t i = 0; i < size; i++)
		buffer_printf(text, "%02x", data[i]);
}

char *token_text(const struct token *token)
{
	struct buffer text = { 0 };
	buffer_add_text(&text, PREFIX);
	add_part(&text, token->ca_digest, DIGEST_SIZE);
	add_part(&text, token->secret, SECRET_SIZE);
	return buffer_take_text(&text);
}

static bool parse_part(const char *text, uint8_t *ret, size_t size)
{
	return strlen(text) == 2 * size && strspn(text, "0123456789abcdef") == 2 * size &&
	       OPENSSL_hexstr2buf_ex(ret, size, NULL, text, '\0');
}

int token_parse(const char *text, struct token *ret, struct error *err)
{
	AUTO(string_array_clear) string_array parts = { 0 };
	text_split(text, "- \t\r\n", &parts);
	if (parts.count != 3 || !text_equal(parts.items[0], PREFIX) ||
	    !parse_part(parts.items[1], ret->ca_digest, DIGEST_SIZE) ||
	    !parse_part(parts.items[2], ret->secret, SECRET_SIZE))
		return error_set(err, -EINVAL,
				 "that is not a join token; `ctl cluster token worker|manager` prints one");
	return 0;
}
