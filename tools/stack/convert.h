/* From a YAML tree to Compose's long forms, by the table of keys. For this folder only. */
#pragma once

#include "tools/stack/stack.h"
#include "tools/stack/yaml_tree.h"

struct reader {
	struct stack *stack;
	const char *file;
	const char *folder;      /* that relative paths start from */
	struct buffer path;      /* of the value in hand */
	struct library *library; /* the files that `extends` has opened */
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
	bool is_required;
	bool is_by_name; /* `keys` are those of each value of a mapping from names */
	bool keeps_zero; /* false, 0 or empty is not the same as leaving it out */
};

/* settings.c: every key of a stack file. These are the listed keys, and those of the spec's field tables. */
const struct key *file_keys(void);

/* keys.c and subkeys.c */
extern const struct key listed_file_keys[];
extern const struct key port_keys[], mount_keys[], grant_keys[], device_keys[], device_request_keys[],
	attachment_keys[], dependency_keys[], health_keys[], update_keys[], ulimit_keys[], logging_keys[], hook_keys[],
	env_file_keys[], extends_keys[], include_keys[], build_keys[], volume_keys[], network_keys[], secret_keys[],
	config_keys[];

/* Declares `text`, or returns from the converter. */
#define READ_TEXT(expected)                                                                                            \
	AUTO_FREE char *text = reader_text(reader, node, expected);                                                    \
	if (!text)                                                                                                     \
	return NULL

json_t *convert_file(struct stack *stack, const char *file, const struct yaml_node *root, struct error *err);

/* convert.c: the walk */
converter as_mapping, as_anything;
/* These three give NULL for what is missing, or null. */
const struct key *key_named(const struct key *keys, const char *name);
const struct yaml_node *node_under(const struct yaml_node *node, const char *name);
const char *member_text(const json_t *object, const char *name);
/* Adds an empty one if there is none. */
json_t *member_object(json_t *object, const char *name);
void reader_warn(struct reader *reader, const struct yaml_node *node, const char *format, ...) PRINTF_LIKE(3, 4);
/* Sets the error, and returns NULL. */
json_t *reader_refuse(struct reader *reader, const struct yaml_node *node, const char *format, ...) PRINTF_LIKE(3, 4);
json_t *reader_refuse_kind(struct reader *reader, const struct yaml_node *node, const char *expected);
/* Puts the place before what a parser left in the reader's error, and returns NULL. */
json_t *reader_pass_error(struct reader *reader, const struct yaml_node *node);
/* A scalar's interpolated text, or NULL with the error set. */
char *reader_text(struct reader *reader, const struct yaml_node *node, const char *expected);
json_t *reader_list(struct reader *reader, const struct yaml_node *node, const struct key *key, converter *item);
json_t *reader_one_or_list(struct reader *reader, const struct yaml_node *node, const struct key *key, converter *item);
/* A mapping whose keys are the user's to choose. */
json_t *reader_map(struct reader *reader, const struct yaml_node *node, const struct key *key, converter *value);
void reader_note_place(struct reader *reader, const struct yaml_node *node);

/* forms.c: the values */
converter as_text, as_bool, as_count, as_size, as_duration, as_cpus, as_signal, as_choice;
converter as_restart_condition, as_integer, as_limit, as_size_limit, as_ratio, as_cpu_list, as_command, as_constraints;
converter as_texts, as_text_or_texts, as_path, as_paths, as_build_context, as_mappings, as_counts, as_hugepages;
/* Made absolute, unless it is. */
json_t *reader_path(struct reader *reader, const struct yaml_node *node, const char *path);
char *without_brackets(const char *address);

/* pairs.c */
converter as_environment, as_labels, as_hosts, as_attachments, as_dependencies;

/* ports.c */
converter as_ports, as_published, as_address;

/* mounts.c */
converter as_volumes, as_secrets, as_devices, as_mode, as_mode_number;
extern const struct enum_name propagation_names[];

/* shorthands.c. A value that is not a mapping stands for the first key of the table. */
converter as_first_or_mapping, as_firsts_or_mappings, as_env_files, as_spread, as_peers, as_health_test, as_ulimits;
converter as_device_count, as_device_requests, as_external, as_declarations;

/* extends.c */
converter as_services;

/* stack.c. `given` is the files' own `name`, or NULL. */
char *project_name(struct stack *stack, const char *given);

/* references.c: checks them, and adds those that are implied. */
int references_resolve(struct stack *stack, struct error *err);

/* kubernetes.c */
converter as_pod_rules;
