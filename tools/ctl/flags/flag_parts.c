#include "tools/ctl/flags/flag_parts.h"

#include "proto/base/text.h"

int flag_parts_read(const char *text, const char *const *keys, label_array *ret, struct error *err)
{
	AUTO(string_array_clear) string_array texts = { 0 };
	text_split(text, ",", &texts);
	return flag_parts_read_list(&texts, keys, ret, err);
}

int flag_parts_read_list(const string_array *texts, const char *const *keys, label_array *ret, struct error *err)
{
	ARRAY_EACH(part, texts) {
		char *value = *part;
		const char *key = strsep(&value, "=");
		if (!value && part == texts->items) {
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

const char *flag_part(const label_array *parts, const char *key, const char *fallback)
{
	const char *value = labels_get(parts, key);
	return value ? value : fallback;
}

void flag_labels_read(const struct options *options, const char *name, label_array *labels)
{
	ARRAY_EACH(use, &options->used)
		if (text_equal(use->row->name, name))
			labels_set_text(labels, use->value);
}

int option_choice(const struct options *options, const char *name, const struct enum_name *names, int *ret,
		  struct error *err)
{
	const char *value = option_value(options, name);
	return value && enum_parse(names, value, ret, err) < 0 ? error_prefix(err, -EINVAL, "--%s", name) : 0;
}
