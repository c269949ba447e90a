#include "proto/model/constraint.h"

#include <arpa/inet.h>
#include <strings.h>

#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

enum { KEY_ID, KEY_HOSTNAME, KEY_IP, KEY_ROLE, KEY_OS, KEY_ARCH, KEY_NODE_LABEL, KEY_ENGINE_LABEL };
static const char *const key_names[] = {
	[KEY_ID] = "node.id",
	[KEY_HOSTNAME] = "node.hostname",
	[KEY_IP] = "node.ip",
	[KEY_ROLE] = "node.role",
	[KEY_OS] = "node.platform.os",
	[KEY_ARCH] = "node.platform.arch",
	[KEY_NODE_LABEL] = "node.labels.",
	[KEY_ENGINE_LABEL] = "engine.labels.",
};

static bool network_parse(const char *text, struct address_block *ret)
{
	AUTO_FREE char *copy = xstrdup(text);
	char *bits = copy;
	const char *address = strsep(&bits, "/");
	*ret = (struct address_block){ .address = { [10] = 0xff, [11] = 0xff } };
	bool is_v4 = inet_pton(AF_INET, address, ret->address + 12) == 1;
	if (!is_v4 && inet_pton(AF_INET6, address, ret->address) != 1)
		return false;
	uint32_t width = is_v4 ? 32 : 128, given = width;
	struct error ignored;
	if (bits && count_parse(bits, 0, width, &given, &ignored) < 0)
		return false;
	ret->prefix_bits = 128 - width + given;
	return true;
}

static bool network_contains(const struct address_block *network, const char *address)
{
	struct address_block host;
	if (!network_parse(address, &host))
		return false;
	for (uint32_t bit = 0; bit < network->prefix_bits; bit++)
		if ((network->address[bit / 8] ^ host.address[bit / 8]) & (0x80 >> bit % 8))
			return false;
	return true;
}

static int parse_key(const char *key, struct constraint *constraint, struct error *err)
{
	struct suggestion suggestion = { .word = key };
	for (size_t i = 0; i < COUNT_OF(key_names); i++) {
		size_t length = strlen(key_names[i]);
		bool takes_label = i >= KEY_NODE_LABEL;
		if (strncasecmp(key, key_names[i], length) == 0 && takes_label == (key[length] != '\0')) {
			constraint->key = (int)i;
			constraint->label = xstrdup(key + length);
			return 0;
		}
		suggestion_offer(&suggestion, key_names[i]);
	}
	const char *nearest = suggestion_is_close(&suggestion) ? suggestion.best : key_names[KEY_NODE_LABEL];
	return error_set(err, -EINVAL, "unknown key \"%.80s\"; did you mean %s%s?", key, nearest,
			 nearest[strlen(nearest) - 1] == '.' ? "NAME" : "");
}

static int parse_one(const char *text, struct constraint *constraint, struct error *err)
{
	size_t at = strcspn(text, "=!");
	if (text[at] == '\0' || text[at + 1] != '=' || text[at + 2] == '=')
		return error_set(err, -EINVAL, "expected KEY==VALUE or KEY!=VALUE");
	constraint->text = text;
	constraint->negated = text[at] == '!';
	constraint->value = text_trimmed(text + at + 2, strlen(text + at + 2));
	AUTO_FREE char *key = text_trimmed(text, at);
	if (parse_key(key, constraint, err) < 0)
		return -EINVAL;
	if (text_is_empty(constraint->value))
		return error_set(err, -EINVAL, "expected a value after the operator");
	if (strpbrk(constraint->value, "\"'"))
		return error_set(err, -EINVAL, "expected a value without quotes");
	if (constraint->key == KEY_IP && !network_parse(constraint->value, &constraint->network))
		return error_set(err, -EINVAL, "expected an IP address or a CIDR block");
	if (constraint->key == KEY_ROLE && strcasecmp(constraint->value, "worker") != 0 &&
	    strcasecmp(constraint->value, "manager") != 0)
		return error_set(err, -EINVAL, "expected the role worker or manager");
	return 0;
}

int constraints_parse(const string_array *texts, constraint_array *ret, struct error *err)
{
	AUTO(constraints_clear) constraint_array parsed = { 0 };
	ARRAY_EACH(text, texts)
		if (parse_one(*text, ARRAY_ADD(&parsed), err) < 0)
			return error_prefix(err, -EINVAL, "constraint \"%.120s\"", *text);
	*ret = parsed;
	parsed = (constraint_array){ 0 };
	return 0;
}

constraint_array constraints_of(const struct service_spec *spec)
{
	constraint_array parsed = { 0 };
	struct error err;
	int r = constraints_parse(&spec->placement.constraints, &parsed, &err);
	assert(r == 0);
	return parsed;
}

void constraints_clear(constraint_array *constraints)
{
	ARRAY_EACH(constraint, constraints) {
		free(constraint->label);
		free(constraint->value);
	}
	array_clear(constraints);
}

static bool same(const char *value, const char *of_node)
{
	return of_node && strcasecmp(value, of_node) == 0;
}

static bool value_matches(const struct constraint *constraint, const struct node *node)
{
	switch (constraint->key) {
	case KEY_ID:
		return same(constraint->value, id_text(node->id).text);
	case KEY_HOSTNAME:
		return same(constraint->value, node->name);
	case KEY_IP:
		return network_contains(&constraint->network, node->description.address);
	case KEY_ROLE:
		return same(constraint->value, enum_name(node_role_names, node->role));
	case KEY_OS:
		return same(constraint->value, node->description.os);
	case KEY_ARCH:
		return arch_is_same(constraint->value, node->description.arch);
	case KEY_NODE_LABEL:
		return same(constraint->value, node_label(node, constraint->label));
	default:
		return same(constraint->value, labels_get(&node->description.labels, constraint->label));
	}
}

const struct constraint *constraints_unmet(const constraint_array *constraints, const struct node *node)
{
	ARRAY_EACH(constraint, constraints)
		if (value_matches(constraint, node) == constraint->negated)
			return constraint;
	return NULL;
}

#define NODE_LABELS "node.labels."
#define ENGINE_LABELS "engine.labels."

const char *preference_label(const char *preference)
{
	/* Swarm ignores these two and then spreads by node anyway, so here they mean that. */
	if (strcasecmp(preference, "node.id") == 0 || strcasecmp(preference, "node.hostname") == 0)
		return HOSTNAME_LABEL;
	if (strncasecmp(preference, NODE_LABELS, strlen(NODE_LABELS)) == 0)
		return preference + strlen(NODE_LABELS);
	return strncasecmp(preference, ENGINE_LABELS, strlen(ENGINE_LABELS)) == 0 ? preference + strlen(ENGINE_LABELS)
										  : "";
}

const char *preference_value(const char *preference, const struct node *node)
{
	bool of_engine = strncasecmp(preference, ENGINE_LABELS, strlen(ENGINE_LABELS)) == 0;
	return of_engine ? labels_get(&node->description.labels, preference_label(preference))
			 : node_label(node, preference_label(preference));
}
