#include "proto/stack/settings.h"

#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/stack/convert.h"

static converter *converter_for(const struct field *field)
{
	switch (field->kind) {
	case KIND_BOOL:
		return as_bool;
	case KIND_U32:
		return field->setting->form == FORM_RATIO ? as_ratio : as_count;
	case KIND_I32:
		return as_integer;
	case KIND_U64:
		return field->setting->form == FORM_CPUS ? as_cpus : as_size;
	case KIND_DURATION:
		return as_duration;
	case KIND_ENUM:
		return as_choice;
	default:
		return field->array ? as_texts : as_text;
	}
}

/* Copies a table of keys and all the tables beneath it, so that rows can be added. */
static struct key *copy_keys(const struct key *keys)
{
	size_t count = 0;
	while (keys[count].name)
		count++;
	struct key *copy = xmemdup(keys, (count + 1) * sizeof(*keys));
	for (struct key *key = copy; key->name; key++)
		key->keys = key->keys ? copy_keys(key->keys) : NULL;
	return copy;
}

/*
 * Finds the row of this name beneath a copied key, or adds one that has no converter yet. A new row goes before the
 * first key that is not honoured, so that an error suggests it rather than one of those.
 */
static struct key *row_beneath(struct key *parent, const char *name)
{
	struct key *keys = (struct key *)parent->keys ?: NEW(struct key);
	struct key *known = (struct key *)key_named(keys, name);
	if (known)
		return known;
	size_t count = 0, at = 0;
	while (keys[count].name)
		count++;
	while (at < count && keys[at].use == KEY_HONOURED)
		at++;
	parent->keys = keys = xrealloc(keys, (count + 2) * sizeof(*keys));
	memmove(keys + at + 1, keys + at, (count + 1 - at) * sizeof(*keys));
	keys[at] = (struct key){ .name = xstrdup(name) };
	return keys + at;
}

/*
 * Adds the setting's key, and the mappings on the way to it. A key that keys.c has already becomes honoured and keeps
 * its converter, since Compose may allow more forms for it than the field's kind does.
 */
static void add_setting_key(struct key *service, const struct spec_setting *setting)
{
	AUTO(string_array_clear) string_array names = { 0 };
	text_split(setting->key, ".", &names);
	struct key *key = service;
	ARRAY_EACH(name, &names) {
		key->convert = key->convert ?: as_mapping;
		key = row_beneath(key, *name);
		key->use = KEY_HONOURED;
	}
	const struct setting_row *row = setting->field->setting;
	assert(!key->setting);
	key->setting = setting;
	key->keeps_zero |= row->keeps_zero || row->is_inverted;
	if (key->convert && key->convert != as_anything)
		return;
	key->convert = converter_for(setting->field);
	key->names = setting->field->names;
	key->least = (uint32_t)row->least;
	key->most = (uint32_t)row->most ?: UINT32_MAX;
}

const struct key *file_keys(void)
{
	static struct key file;
	if (file.keys)
		return file.keys;
	file.keys = copy_keys(listed_file_keys);
	ARRAY_EACH(setting, spec_settings())
		if (setting->key)
			add_setting_key(row_beneath(&file, "services"), setting);
	return file.keys;
}

static void read_setting(const struct spec_setting *setting, json_t *value, void *member)
{
	enum setting_form form = setting->field->setting->form;
	/* The converter has checked the value. Words that only `deploy` refuses leave the member as it is. */
	struct error ignored;
	if (json_is_array(value)) {
		add_strings(value, member);
	} else if (json_is_string(value)) {
		spec_setting_parse(setting, json_string_value(value), member, &ignored);
	} else if (form == FORM_CPUS) {
		*(uint64_t *)member = (uint64_t)(json_number_value(value) * (double)NANO_PER_CPU + 0.5);
	} else if (form == FORM_RATIO) {
		*(uint32_t *)member = (uint32_t)(json_number_value(value) * PER_MILLION + 0.5);
	} else if (setting->field->kind == KIND_U32) {
		*(uint32_t *)member = (uint32_t)MIN(MAX(json_integer_value(value), 0), UINT32_MAX);
	} else {
		AUTO_FREE char *text = must_have(json_dumps(value, JSON_ENCODE_ANY));
		spec_setting_parse(setting, text, member, &ignored);
	}
}

/* It follows the keys that the file has, which are few beside all the settings that there are. */
static void read_settings_beneath(json_t *mapping, const struct key *keys, struct service_spec *spec)
{
	const char *name;
	json_t *value;
	json_object_foreach(mapping, name, value) {
		const struct key *key = key_named(keys, name);
		struct error ignored;
		void *member = key && key->setting ? spec_setting_member(key->setting, spec, &ignored) : NULL;
		if (member)
			read_setting(key->setting, value, member);
		if (key && key->keys)
			read_settings_beneath(value, key->keys, spec);
	}
}

void read_spec_settings(json_t *service, struct service_spec *spec)
{
	read_settings_beneath(service, key_named(file_keys(), "services")->keys, spec);
}

void add_setting_keys(const struct schema *parent, string_array *keys)
{
	ARRAY_EACH(setting, spec_settings())
		if (setting->key && spec_setting_is_in(setting, parent))
			ARRAY_PUSH(keys, (char *)setting->key);
}
