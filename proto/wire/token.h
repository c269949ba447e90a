/* Join tokens: PDK1-<SHA-256 of the CA's certificate>-<secret>, in hexadecimal. The secret decides the role. */
#pragma once

#include "proto/wire/certificate.h"

#define SECRET_SIZE 16

struct token {
	uint8_t ca_digest[DIGEST_SIZE];
	uint8_t secret[SECRET_SIZE];
};

char *token_text(const struct token *token);
int token_parse(const char *text, struct token *ret, struct error *err);
