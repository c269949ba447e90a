#include "proto/base/text.h"

#include <ctype.h>

bool text_is_empty(const char *text)
{
	return !text || !*text;
}

const char *text_or(const char *text, const char *fallback)
{
	return text_is_empty(text) ? fallback : text;
}

bool text_equal(const char *a, const char *b)
{
	return strcmp(text_or(a, ""), text_or(b, "")) == 0;
}

void text_replace(char **field, const char *text)
{
	char *copy = xstrdup(text_or(text, ""));
	free(*field);
	*field = copy;
}

const char *text_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);
	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

char *text_trimmed(const char *text, size_t length)
{
	while (length > 0 && isspace((unsigned char)*text)) {
		text++;
		length--;
	}
	while (length > 0 && isspace((unsigned char)text[length - 1]))
		length--;
	return xstrndup(text, length);
}

void text_split(const char *text, const char *separators, string_array *parts)
{
	for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
		size_t length = strcspn(text, separators);
		ARRAY_PUSH(parts, xstrndup(text, length));
		text += length;
	}
}

bool text_listed(const string_array *list, const char *text)
{
	ARRAY_EACH(each, list)
		if (text_equal(*each, text))
			return true;
	return false;
}

int compare_texts(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

char *text_shorten(char *text, size_t most)
{
	if (!text || strnlen(text, most + 1) <= most)
		return text;
	size_t length = most - strlen("...");
	while (length > 0 && ((uint8_t)text[length] & 0xc0) == 0x80)
		length--;
	memcpy(text + length, "...", sizeof("..."));
	return text;
}

/* Decodes the character at `text`. Returns its length in bytes, or 0 if it is not well-formed. */
static size_t utf8_decode(const char *text, size_t size, uint32_t *ret)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	uint8_t first = (uint8_t)text[0];
	if (first < 0x80) {
		*ret = first;
		return 1;
	}
	size_t length = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
	if (first < 0xc0 || first > 0xf4 || length > size)
		return 0;
	uint32_t point = first & (0x7fu >> length);
	for (size_t i = 1; i < length; i++) {
		if (((uint8_t)text[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | ((uint8_t)text[i] & 0x3f);
	}
	if (point < smallest[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
		return 0;
	*ret = point;
	return length;
}

/* The length of the start that is ASCII without a NUL, which is all of most texts. */
static size_t ascii_length(const char *text, size_t size)
{
	size_t length = 0;
	while (length < size && (int8_t)text[length] > 0)
		length++;
	return length;
}

bool text_is_utf8(const char *text, size_t size)
{
	for (size_t at = ascii_length(text, size); at < size;) {
		uint32_t point;
		size_t length = utf8_decode(text + at, size - at, &point);
		if (length == 0 || point == 0)
			return false;
		at += length;
	}
	return true;
}

void text_mend_utf8(char *text)
{
	size_t size = strlen(text);
	for (size_t at = ascii_length(text, size); at < size;) {
		uint32_t point;
		size_t length = utf8_decode(text + at, size - at, &point);
		if (length == 0)
			text[at] = '?';
		at += MAX(length, 1);
	}
}

void text_add_printable(struct buffer *out, const char *text, size_t size)
{
	for (size_t at = 0; at < size;) {
		uint32_t point = 0;
		size_t length = utf8_decode(text + at, size - at, &point);
		bool control = (point < 0x20 && point != '\t') || (point >= 0x7f && point < 0xa0);
		if (control) {
			buffer_printf(out, "\\x%02x", (uint8_t)text[at++]);
		} else {
			buffer_add(out, text + at, length);
			at += length;
		}
	}
}

enum { LONGEST_SUGGESTED = 64 };

/* Edit distance without regard to case, in which swapping two neighbours is one edit. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t rows = strnlen(a, LONGEST_SUGGESTED), columns = strnlen(b, LONGEST_SUGGESTED);
	uint8_t cost[LONGEST_SUGGESTED + 1][LONGEST_SUGGESTED + 1];
	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			if (i == 0 || j == 0) {
				cost[i][j] = (uint8_t)(i + j);
				continue;
			}
			bool same = tolower((unsigned char)a[i - 1]) == tolower((unsigned char)b[j - 1]);
			int best = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + !same);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = (uint8_t)best;
		}
	}
	return cost[rows][columns];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	size_t distance = edit_distance(suggestion->word, candidate);
	if (!suggestion->best || distance < suggestion->distance) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}

bool suggestion_is_close(const struct suggestion *suggestion)
{
	return suggestion->best && suggestion->distance <= MAX(2, strlen(suggestion->word) / 2);
}

void text_to_lower(char *text)
{
	for (; *text; text++)
		if (*text >= 'A' && *text <= 'Z')
			*text += 'a' - 'A';
}

void text_to_upper(char *text)
{
	for (; *text; text++)
		if (*text >= 'a' && *text <= 'z')
			*text -= 'a' - 'A';
}
