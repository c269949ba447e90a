/* Compose's values, short forms and long. Text is interpolated first and typed after, so quotes never matter. */
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/model/constraint.h"
#include "tools/stack/convert.h"
#include "tools/stack/words.h"

/* Declares `text`, or returns from the converter. */
#define READ_TEXT(expected)                                                                                            \
	AUTO_FREE char *text = reader_text(reader, node, expected);                                                    \
	if (!text)                                                                                                     \
	return NULL

json_t *as_text(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	READ_TEXT("text");
	return json_string(text);
}

json_t *as_bool(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	READ_TEXT("true or false");
	bool value;
	return bool_parse(text, &value, reader->err) < 0 ? reader_pass_error(reader, node) : json_boolean(value);
}

json_t *as_count(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	READ_TEXT("a whole number");
	uint32_t value;
	return count_parse(text, key->least, key->most, &value, reader->err) < 0 ? reader_pass_error(reader, node)
										 : json_integer(value);
}

json_t *as_integer(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	READ_TEXT("a whole number");
	int32_t value;
	return integer_parse(text, &value, reader->err) < 0 ? reader_pass_error(reader, node) : json_integer(value);
}

json_t *as_mappings(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	return reader_list(reader, node, key, as_mapping);
}

json_t *as_size(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	READ_TEXT("a size such as 512M");
	uint64_t bytes;
	return size_parse(text, &bytes, reader->err) < 0 ? reader_pass_error(reader, node)
							 : json_sprintf("%" PRIu64, bytes);
}

json_t *as_duration(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	READ_TEXT("a duration such as 10s");
	uint64_t ms;
	return duration_parse(text, &ms, reader->err) < 0 ? reader_pass_error(reader, node)
							  : json_string(duration_text(ms).text);
}

json_t *as_cpus(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	READ_TEXT("a number of CPUs");
	uint64_t nano;
	return cpus_parse(text, &nano, reader->err) < 0 ? reader_pass_error(reader, node)
							: json_loads(cpus_text(nano).text, JSON_DECODE_ANY, NULL);
}

json_t *as_signal(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	READ_TEXT("a signal");
	int number;
	return signal_parse(text, &number, reader->err) < 0 ? reader_pass_error(reader, node) : json_string(text);
}

json_t *as_choice(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	READ_TEXT("a word");
	int value;
	return enum_parse(key->names, text, &value, reader->err) < 0 ? reader_pass_error(reader, node)
								     : json_string(text);
}

json_t *as_command(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	if (node->kind == YAML_LIST)
		return reader_list(reader, node, key, as_text);
	READ_TEXT("a command, as text or a list");
	AUTO(string_array_clear) string_array words = { 0 };
	if (command_split(text, &words, reader->err) < 0)
		return reader_pass_error(reader, node);
	json_t *list = json_array();
	ARRAY_EACH(word, &words)
		json_array_append_new(list, json_string(*word));
	return list;
}

/* A count of 0 asks for none, so that one file can take back what another asked for. */
json_t *as_counts(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	if (node->kind != YAML_MAP)
		return reader_refuse_kind(reader, node, "a mapping to counts");
	json_auto_t *counts = json_object();
	ARRAY_EACH(item, &node->items)
		if (json_object_set_new(counts, item->key->text, reader_descend(reader, item, key, as_count)) < 0)
			return NULL;
	return TAKE(counts);
}

json_t *as_hugepages(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	if (node->kind == YAML_MAP)
		ARRAY_EACH(item, &node->items)
			if (page_size_parse(item->key->text, &(uint64_t){ 0 }, reader->err) < 0)
				return reader_pass_error(reader, item->key);
	return as_counts(reader, node, key);
}

/* KEY=VALUE, or a bare KEY, as a mapping of one. */
static json_t *as_pair(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	READ_TEXT("KEY=VALUE");
	char *value = text;
	const char *name = strsep(&value, "=");
	return *name ? json_pack("{s:s?}", name, value) : reader_refuse_kind(reader, node, "KEY=VALUE");
}

static json_t *as_text_or_null(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	return node->kind == YAML_NULL ? json_null() : as_text(reader, node, key);
}

static json_t *as_pairs(struct reader *reader, const struct yaml_node *node)
{
	json_auto_t *pairs = json_object();
	if (node->kind == YAML_MAP) {
		ARRAY_EACH(item, &node->items)
			if (json_object_set_new(pairs, item->key->text,
						reader_descend(reader, item, NULL, as_text_or_null)) < 0)
				return NULL;
		return TAKE(pairs);
	}
	json_auto_t *list = node->kind == YAML_LIST
				    ? reader_list(reader, node, NULL, as_pair)
				    : reader_refuse_kind(reader, node, "a mapping, or a list of KEY=VALUE");
	for (size_t i = 0; i < json_array_size(list); i++)
		json_object_update(pairs, json_array_get(list, i));
	return list ? TAKE(pairs) : NULL;
}

/* A variable without a value takes the one that we have, if any. */
json_t *as_environment(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	json_auto_t *pairs = as_pairs(reader, node);
	const char *name;
	json_t *value;
	json_object_foreach(pairs, name, value)
		if (json_is_null(value) && getenv(name) &&
		    json_object_set_new(pairs, name, json_string(getenv(name))) < 0)
			return reader_refuse(reader, node, "the variable %.80s is not valid UTF-8", name);
	return TAKE(pairs);
}

json_t *as_labels(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	json_t *pairs = as_pairs(reader, node), *value;
	const char *name;
	json_object_foreach(pairs, name, value)
		if (json_is_null(value))
			json_object_set_new(pairs, name, json_string(""));
	return pairs;
}

static json_t *long_port(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	json_auto_t *given = as_mapping(reader, node, key);
	if (!given)
		return NULL;
	if (!json_object_get(given, "target"))
		return reader_refuse(reader, node, "expected a target port");
	json_int_t published = json_integer_value(json_object_get(given, "published"));
	json_object_del(given, "published");
	if (published > 0)
		json_object_set_new(given, "published", json_sprintf("%d", (int)published));
	json_t *port = json_pack("{s:s,s:s}", "mode", "ingress", "protocol", "tcp");
	json_object_update(port, given);
	return json_pack("[o]", port);
}

/* [HOST_IP:][PUBLISHED:]TARGET[/PROTOCOL]. A range makes several. */
static json_t *short_ports(struct reader *reader, const struct yaml_node *node)
{
	READ_TEXT("a port such as 8080:80");
	const char *last = strrchr(text, ':'), *before = last ? memrchr(text, ':', (size_t)(last - text)) : NULL;
	size_t brackets = before && text[0] == '[' && before[-1] == ']';
	AUTO_FREE char *host_ip = before ? xstrndup(text + brackets, (size_t)(before - text) - 2 * brackets) : NULL;
	AUTO_ARRAY port_array ports = { 0 };
	if (ports_parse(!before ? text : before + 1 == last ? last + 1 : before + 1, &ports, reader->err) < 0)
		return reader_pass_error(reader, node);
	json_t *list = json_array();
	ARRAY_EACH(port, &ports)
		json_array_append_new(list,
				      json_pack("{s:s,s:s,s:s*,s:i,s:o*}", "mode", "ingress", "protocol",
						enum_name(protocol_names, port->protocol), "host_ip", host_ip, "target",
						(int)port->target, "published",
						port->published > 0 ? json_sprintf("%u", port->published) : NULL));
	return list;
}

static json_t *as_port_group(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	json_t *group = node->kind == YAML_MAP ? long_port(reader, node, key) : short_ports(reader, node);
	reader->ports += json_array_size(group);
	if (reader->ports <= MOST_PORTS_A_FILE)
		return group;
	json_decref(group);
	return reader_refuse(reader, node, "expected at most %d ports in a file", MOST_PORTS_A_FILE);
}

json_t *as_ports(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	json_auto_t *groups = reader_list(reader, node, key, as_port_group);
	json_t *ports = groups ? json_array() : NULL;
	for (size_t i = 0; i < json_array_size(groups); i++)
		json_array_extend(ports, json_array_get(groups, i));
	return ports;
}

static json_t *as_constraint(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	READ_TEXT("KEY==VALUE or KEY!=VALUE");
	AUTO(constraints_clear) constraint_array parsed = { 0 };
	return constraints_parse(&(string_array){ &text, 1 }, &parsed, reader->err) < 0
		       ? reader_pass_error(reader, node)
		       : json_string(text);
}

json_t *as_constraints(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	return reader_list(reader, node, key, as_constraint);
}

/* A mapping, or the value of its first key alone. Takes `defaults`. */
static json_t *as_shorthand(struct reader *reader, const struct yaml_node *node, const struct key *key,
			    json_t *defaults)
{
	json_auto_t *rest = defaults;
	const struct key *first = key->keys;
	json_auto_t *value =
		node->kind == YAML_MAP ? as_mapping(reader, node, key) : first->convert(reader, node, first);
	if (!value)
		return NULL;
	if (node->kind == YAML_MAP && !json_object_get(value, first->name))
		return reader_refuse(reader, node, "expected the key \"%s\"", first->name);
	json_t *whole = node->kind == YAML_MAP ? TAKE(value) : json_pack("{s:O}", first->name, value);
	json_object_update_missing(whole, rest);
	return whole;
}

static json_t *as_spread_rule(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	return as_shorthand(reader, node, key, json_pack("{s:i,s:b}", "max_skew", 1, "soft", false));
}

json_t *as_spread(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	return reader_list(reader, node, key, as_spread_rule);
}

static json_t *as_peer_rule(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	return as_shorthand(reader, node, key, json_pack("{s:s,s:b}", "by", "node", "soft", false));
}

json_t *as_peers(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	return reader_list(reader, node, key, as_peer_rule);
}
