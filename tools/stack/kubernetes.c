/* The keys of a pod under `x-paddock`. Their field tables read and check them; this adds the lines of the file. */
#include "proto/base/text.h"
#include "tools/stack/convert.h"

/* Every scalar is kept as text, so that a label's value such as 1.10 stays as it was written. */
static json_t *as_untyped(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	static const struct key placed = { "" };
	if (node->kind == YAML_NULL || node->kind == YAML_SCALAR)
		return node->kind == YAML_NULL ? json_null() : as_text(reader, node, key);
	if (buffer_text(&reader->path)[reader->path.size - 1] == ']')
		reader_note_place(reader, node);
	return node->kind == YAML_LIST ? reader_list(reader, node, key, as_untyped)
				       : reader_map(reader, node, &placed, as_untyped);
}

json_t *as_pod_rules(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	json_t *value = as_untyped(reader, node, key);
	if (!value)
		return NULL;
	json_auto_t *given = json_pack("{s:o}", key->name, value);
	SCOPED(pod_rules, rules);
	AUTO(flaw_clear) struct flaw flaw = { 0 };
	if (schema_from_json(&pod_rules_schema, given, &rules, &flaw) < 0) {
		AUTO_FREE char *path =
			xasprintf("%s%s", buffer_text(&reader->path), buffer_text(&flaw.path) + strlen(key->name));
		AUTO_FREE char *sentence = stack_sentence_about(reader->stack, path, flaw.err.message);
		error_format(reader->err, "%s", sentence);
		return NULL;
	}
	json_auto_t *typed = schema_to_brief_json(&pod_rules_schema, &rules);
	return json_incref(json_object_get(typed, key->name) ? json_object_get(typed, key->name) : value);
}
