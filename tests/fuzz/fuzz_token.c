/* Join tokens, and the addresses that are typed beside them. */
#include "proto/wire/address.h"
#include "proto/wire/token.h"
#include "tests/fuzz/fuzz.h"

void fuzz_one(struct bytes input)
{
	AUTO_FREE char *text = fuzz_text(input);
	AUTO(string_array_clear) string_array addresses = { 0 };
	struct token token, again;
	struct error err;
	address_list_parse(text, &addresses, &err);
	if (token_parse(text, &token, &err) < 0)
		return;
	AUTO_FREE char *printed = token_text(&token);
	int r = token_parse(printed, &again, &err);
	assert(r == 0 && memcmp(&token, &again, sizeof(token)) == 0);
}

void fuzz_begin(void)
{
	AUTO_FREE char *token = token_text(&(struct token){ { 1, 2 }, { 3, 4 } });
	fuzz_seed_text(token);
	fuzz_seed_text("m1.example:7000,10.0.0.1:1,[fe80::1]:65535");
}
