#include "tools/ctl/flags/settings.h"

#include "proto/base/text.h"

int read_settings(const char *text, const char *const *keys, label_array *ret, struct error *err)
{
	AUTO(string_array_clear) string_array parts = { 0 };
	text_split(text, ",", &parts);
	ARRAY_EACH(part, &parts) {
		char *value = *part;
		const char *key = strsep(&value, "=");
		if (!value && part == parts.items) {
			labels_set(ret, keys[0], key);
			continue;
		}
		struct suggestion suggestion = { .word = key };
		for (const char *const *known = keys; *known; known++)
			suggestion_offer(&suggestion, *known);
		if (!text_equal(suggestion.best, key))
			return error_set(err, -EINVAL, "unknown setting \"%.80s\"; did you mean %s?", key,
					 suggestion.best);
		labels_set(ret, key, value ? value : "true");
	}
	return 0;
}

const char *setting(const label_array *settings, const char *key, const char *fallback)
{
	const char *value = labels_get(settings, key);
	return value ? value : fallback;
}
