#include "proto/stack/setting_labels.h"

#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/stack/convert.h"
#include "proto/stack/merge.h"
#include "proto/stack/service_source.h"

#define LARGEST_VALUE MIB /* with its aliases expanded */

bool label_is_setting(const char *key)
{
	return text_after(key, OUR_KEY ".") && !text_equal(key, TEAM_LABEL);
}

/* Converts the value as if it stood beneath the first `count` names. */
static json_t *convert_beneath(struct reader *reader, char **names, size_t count, const struct yaml_node *value)
{
	if (count == 0)
		return as_mapping(reader, value, key_named(file_keys(), "services"));
	struct yaml_node key = { YAML_SCALAR, .text = names[count - 1] };
	struct yaml_item item = { &key, value };
	return convert_beneath(reader, names, count - 1, &(struct yaml_node){ YAML_MAP, .items = { &item, 1 } });
}

/* Only a mapping or a list is YAML, since text such as a cron expression often is not. */
static json_t *convert_label(const struct label *label, struct error *err)
{
	if (strstr(label->key, "..") || label->key[strlen(label->key) - 1] == '.') {
		error_format(err, "%.130s: expected a name after each dot", label->key);
		return NULL;
	}
	AUTO(yaml_tree_clear) struct yaml_tree tree = { 0 };
	struct yaml_node text = { *label->value ? YAML_SCALAR : YAML_NULL, .text = label->value };
	bool is_yaml = strspn(label->value, "{[") > 0 || strchr(label->value, '\n') || strstr(label->value, ": ");
	if (is_yaml && yaml_tree_parse(label->key, (struct bytes){ (uint8_t *)label->value, strlen(label->value) },
				       &tree, err) < 0)
		return NULL;
	if (tree.root && tree.root->weight > LARGEST_VALUE) {
		error_format(err, "%.130s: expected a value of at most %s", label->key, size_text(LARGEST_VALUE).text);
		return NULL;
	}
	AUTO(string_array_clear) string_array names = { 0 };
	text_split(label->key, ".", &names);
	AUTO(stack_clear) struct stack literal = { .is_literal = true };
	struct reader reader = { &literal, "", .err = err };
	json_t *service = convert_beneath(&reader, names.items, names.count, tree.root ?: &text);
	buffer_clear(&reader.path);
	return service;
}

int setting_labels_read(json_t *service, struct error *err)
{
	static const struct yaml_node untagged;
	AUTO(labels_clear) label_array labels = { 0 };
	add_pairs(value_at(service, "deploy.labels"), &labels);
	json_auto_t *settings = json_object();
	ARRAY_EACH(label, &labels) {
		if (!label_is_setting(label->key))
			continue;
		if (labels_check(&(label_array){ label, 1 }, err) < 0)
			return -EINVAL;
		json_auto_t *one = convert_label(label, err);
		if (!one)
			return -EINVAL;
		merge_over(settings, one, &untagged);
	}
	if (json_object_size(settings) == 0)
		return 0;
	json_auto_t *own = json_pack("{s:O*}", OUR_KEY, json_object_get(service, OUR_KEY));
	merge_over(settings, own, &untagged);
	json_object_update(service, settings);
	return 0;
}
