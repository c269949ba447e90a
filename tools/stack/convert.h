/* From a YAML tree to Compose's long forms, by the table of keys. For this folder only. */
#pragma once

#include "tools/stack/stack.h"
#include "tools/stack/yaml_tree.h"

#define MOST_PORTS_A_FILE 100000 /* a range makes much of little text */

struct reader {
	struct stack *stack;
	const char *file;
	struct buffer path; /* of the value in hand */
	string_array unset;
	size_t ports;
	struct error *err;
};

struct key;
/* Returns a new reference, or NULL with the reader's error set. */
typedef json_t *converter(struct reader *reader, const struct yaml_node *node, const struct key *key);

enum key_use {
	KEY_HONOURED,
	KEY_IGNORED, /* with a warning */
	KEY_REFUSED, /* by `deploy`: ignoring it would change what runs, or weaken isolation */
};

struct key {
	const char *name; /* NULL ends a table */
	converter *convert;
	const struct key *keys; /* of a mapping */
	enum key_use use;
	const struct enum_name *names;
	uint32_t least, most;
};

extern const struct key file_keys[];

json_t *convert_file(struct stack *stack, const char *file, const struct yaml_node *root, struct error *err);

/* convert.c: the walk */
converter as_mapping, as_services, as_anything;
/* Sets the error, and returns NULL. */
json_t *reader_refuse(struct reader *reader, const struct yaml_node *node, const char *format, ...) PRINTF_LIKE(3, 4);
json_t *reader_refuse_kind(struct reader *reader, const struct yaml_node *node, const char *expected);
/* Puts the place before what a parser left in the reader's error, and returns NULL. */
json_t *reader_pass_error(struct reader *reader, const struct yaml_node *node);
/* A scalar's interpolated text, or NULL with the error set. */
char *reader_text(struct reader *reader, const struct yaml_node *node, const char *expected);
json_t *reader_list(struct reader *reader, const struct yaml_node *node, const struct key *key, converter *item);
void reader_note_place(struct reader *reader, const struct yaml_node *node);
/* Converts the value under a mapping's key, with the path extended. */
json_t *reader_descend(struct reader *reader, const struct yaml_item *item, const struct key *key, converter *convert);

/* forms.c: the values */
converter as_text, as_bool, as_count, as_size, as_duration, as_cpus, as_signal, as_choice;
converter as_command, as_environment, as_labels, as_ports, as_constraints, as_spread, as_peers;
converter as_integer, as_mappings, as_counts, as_hugepages;

/* kubernetes.c */
converter as_pod_rules;
