/* Converts a YAML tree to Compose's long forms as JSON, guided by the tables of keys. For this folder only. */
#pragma once

#include "proto/base/json.h"
#include "proto/base/yaml_tree.h"
#include "proto/stack/stack.h"

/* The state of converting one file. */
struct reader {
	struct stack *stack;
	const char *file;
	const char *folder;            /* where relative paths start */
	struct buffer path;            /* the dotted path of the value that is being read */
	struct open_files *open_files; /* the files that `extends` has opened */
	size_t ports;                  /* how many the file has given so far */
	struct error *err;
};

struct key;
/* Converts one key's value. Returns a new reference, or NULL with the reader's error set. */
typedef json_t *converter(struct reader *reader, const struct yaml_node *node, const struct key *key);

enum key_use {
	KEY_HONOURED,
	KEY_IGNORED,     /* `deploy` warns of it */
	KEY_REFUSED,     /* `deploy` stops at it, because ignoring it would change what runs or weaken isolation */
	KEY_BY_DEFAULTS, /* release 1.0.0 ignored it, and so does a cluster with that release's defaults */
};

struct key {
	const char *name; /* NULL ends a table */
	converter *convert;
	const struct key *keys; /* the keys inside it, if it is a mapping */
	enum key_use use;
	const char *const *honoured_members; /* of a mapping that is otherwise ignored; NULL ends them */
	const struct enum_name *names;       /* for `as_choice` */
	uint32_t least, most;                /* for `as_count` */
	const struct spec_setting *setting;  /* the one that it gives, if any */
	bool is_required;
	bool is_by_name; /* it maps names of the user's choice to mappings, and `keys` describes each of those */
	bool keeps_zero; /* false, 0 or empty is not the same as leaving it out */
};

/* settings.c: every key of a stack file. These are the listed keys, and those of the spec's field tables. */
const struct key *file_keys(void);

/* keys.c and subkeys.c */
extern const struct key listed_file_keys[];
extern const struct key port_keys[], mount_keys[], document_use_keys[], device_keys[], device_request_keys[],
	attachment_keys[], dependency_keys[], health_keys[], update_keys[], ulimit_keys[], logging_keys[], hook_keys[],
	env_file_keys[], extends_keys[], include_keys[], build_keys[], volume_keys[], network_keys[], secret_keys[],
	config_keys[];

/* Declares `text` as the node's interpolated text, or returns NULL from the converter if it is not a scalar. */
#define READ_TEXT(expected)                                                                                            \
	AUTO_FREE char *text = reader_text(reader, node, expected);                                                    \
	if (!text)                                                                                                     \
	return NULL

json_t *convert_file(struct stack *stack, const char *file, const struct yaml_node *root, struct error *err);

/* convert.c: walks mappings and lists, and reports errors */
converter as_mapping, as_anything;
/* These two return NULL for what is missing or null. */
const struct key *key_named(const struct key *keys, const char *name);
const struct yaml_node *node_under(const struct yaml_node *node, const char *name);
/* Returns the object of this name, and adds an empty one if there is none. */
json_t *member_object(json_t *object, const char *name);
void reader_warn(struct reader *reader, const struct yaml_node *node, const char *format, ...) PRINTF_LIKE(3, 4);
/* These two set the error, with the node's file and line, and return NULL. */
json_t *reader_refuse(struct reader *reader, const struct yaml_node *node, const char *format, ...) PRINTF_LIKE(3, 4);
json_t *reader_refuse_kind(struct reader *reader, const struct yaml_node *node, const char *expected);
/* Puts the node's file and line before the message that a parser left in the reader's error, and returns NULL. */
json_t *reader_pass_error(struct reader *reader, const struct yaml_node *node);
/* Returns a scalar's interpolated text, or NULL with the error set. */
char *reader_text(struct reader *reader, const struct yaml_node *node, const char *expected);
json_t *reader_list(struct reader *reader, const struct yaml_node *node, const struct key *key, converter *item);
json_t *reader_one_or_list(struct reader *reader, const struct yaml_node *node, const struct key *key, converter *item);
/* Converts a mapping whose keys are the user's to choose. */
json_t *reader_map(struct reader *reader, const struct yaml_node *node, const struct key *key, converter *value);
/* Records the file and line of the current path, for errors that are found after the files are merged. */
void reader_note_place(struct reader *reader, const struct yaml_node *node);

/* forms.c: single values and simple lists */
converter as_text, as_bool, as_count, as_size, as_duration, as_cpus, as_signal, as_choice;
converter as_restart_condition, as_integer, as_limit, as_size_limit, as_ratio, as_cpu_list, as_command, as_constraints;
converter as_texts, as_text_or_texts, as_path, as_paths, as_build_context, as_mappings, as_counts, as_hugepages;
converter as_pod_rules;
/* Returns the path as an absolute one. */
json_t *reader_path(struct reader *reader, const struct yaml_node *node, const char *path);
/* Returns a copy of an address without the brackets that IPv6 may have around it. */
char *without_brackets(const char *address);

/* pairs.c */
converter as_environment, as_labels, as_driver_options, as_hosts, as_attachments, as_dependencies;

/* ports.c */
converter as_ports, as_published, as_address;

/* mounts.c */
converter as_volumes, as_secrets, as_devices, as_mode, as_mode_number;
extern const struct enum_name propagation_names[];

/* shorthands.c: where a mapping is expected, any other value is that of the first key in the table */
converter as_first_or_mapping, as_firsts_or_mappings, as_env_files, as_spread, as_peers, as_health_test, as_ulimits;
converter as_device_count, as_device_requests, as_switch_or_mapping, as_declarations;

/* extends.c */
converter as_services;

/* stack.c: chooses the project's name as Compose does. `given` is the files' own `name`, or NULL. */
char *project_name(struct stack *stack, const char *given);

/* references.c: checks that what services refer to exists, and adds the references that Compose implies. */
int references_resolve(struct stack *stack, struct error *err);
