#include "manager/audit/subjects.h"

#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/messages/exec.h"
#include "proto/messages/messages.h"
#include "proto/messages/views.h"

/* What fits before " and 1000000 more". */
enum { LONGEST_NAME_LIST = LONGEST_AUDIT_TEXT - 20 };

static char *name_of_id(const struct state *state, uint64_t id)
{
	const struct task_info *task = state_task(state, id);
	if (task)
		return task_name(task);
	const struct service_info *service = state_service(state, id);
	const struct node_info *node = state_node(state, id);
	const struct object *object = service ? &service->service.header : node ? &node->node.header : NULL;
	const struct object_table *tables[] = { &state->documents, &state->networks, &state->volumes,
						&state->contexts };
	for (size_t i = 0; !object && i < COUNT_OF(tables); i++)
		object = objects_find(tables[i], id);
	return xstrdup(object ? object->name : id_text(id).text);
}

char *subjects_name(const struct state *state, const char *word)
{
	uint64_t id;
	return word && id_parse(word, &id) ? name_of_id(state, id) : audit_text(word);
}

struct name_list {
	const struct state *state;
	struct buffer text;
	size_t left_out;
};

static void add_name(struct name_list *list, const char *word)
{
	if (text_is_empty(word))
		return;
	AUTO_FREE char *name = list->left_out == 0 ? subjects_name(list->state, word) : NULL;
	if (!name || (list->text.size > 0 && list->text.size + strlen(name) > LONGEST_NAME_LIST)) {
		list->left_out++;
		return;
	}
	buffer_separate(&list->text, ", ");
	buffer_add_text(&list->text, name);
}

static bool names_objects(const struct field *field)
{
	static const char *const words[] = { "name", "names", "node", "service", "services", "stack", "task", "tasks" };
	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (field->name[0] == words[i][0] && text_equal(field->name, words[i]))
			return true;
	return false;
}

/* Adds the names in a request's own fields, and with `is_request` those of the objects that it lists. */
static void add_names(struct name_list *list, const struct schema *schema, const void *object, bool is_request)
{
	for (const struct field *field = schema->fields; field < schema->fields + schema->count; field++) {
		bool is_list = is_request && field->kind == KIND_STRUCT && field->array;
		if (!is_list && ((field->kind != KIND_STRING && field->kind != KIND_ID) || !names_objects(field)))
			continue;
		struct field_values values = field_values(field, object);
		for (size_t i = 0; i < values.count; i++) {
			const void *value = values.first + i * values.stride;
			if (is_list)
				add_names(list, field->schema, value, false);
			else if (field->kind == KIND_STRING)
				add_name(list, *(char *const *)value);
			else if (*(const uint64_t *)value != 0)
				add_name(list, id_text(*(const uint64_t *)value).text);
		}
	}
}

char *subjects_error(int code, const char *message)
{
	const char *open = code == -ENOENT || !message ? NULL : strchr(message, '"');
	if (!open)
		return audit_text(message);
	/* The value may have quotes of its own, and a long message may have lost the closing one. */
	AUTO_FREE char *text = xasprintf("%.*s\"...\"", (int)(open - message), message);
	return audit_text(text);
}

/*
 * A command's arguments and variables are where people put passwords, so only its program is named. By mistake, the
 * first word is often a whole command line or an assignment.
 */
static void write_program(const char *word, struct buffer *out)
{
	size_t length = strcspn(word, " \t\n=");
	buffer_add(out, word, length);
	buffer_add_text(out, word[length] ? "..." : "");
}

static void write_exec(const struct exec_request *request, struct buffer *out)
{
	if (request->copy)
		buffer_printf(out, "copy %s %s", request->copy->is_into_task ? "to" : "from", request->copy->path);
	else if (request->step == EXEC_ATTACH)
		buffer_add_text(out, "attach");
	else if (request->command.count > 0)
		write_program(request->command.items[0], out);
	if (!text_is_empty(request->overrides.user))
		buffer_printf(out, " as %s", request->overrides.user);
}

static void write_scales(const struct services_scale *request, struct buffer *out)
{
	ARRAY_EACH(scale, &request->scales) {
		buffer_separate(out, ", ");
		buffer_printf(out, "%s=%u", scale->service, scale->replicas);
	}
}

static void write_images(const struct services_put *request, struct buffer *out)
{
	ARRAY_EACH(definition, &request->services) {
		if (!definition->spec.container)
			continue;
		buffer_separate(out, ", ");
		/* One that is malformed may be a URL with a password. */
		const char *image = text_or(definition->spec.container->image, "");
		buffer_add_text(out, image_is_file(image) || image_name_is_valid(image) ? image : "...");
	}
}

static void write_compact(const json_t *json, struct buffer *out)
{
	AUTO_FREE char *text = must_have(json_dumps(json, JSON_COMPACT));
	buffer_add_text(out, text);
}

/* Some fields are named after their flags, for the version gate's messages. A record has the name without dashes. */
static json_t *request_json(const struct schema *schema, const void *request)
{
	json_auto_t *fields = schema_to_brief_json(schema, request);
	json_t *value, *json = json_object();
	const char *name;
	json_object_foreach(fields, name, value)
		json_object_set(json, text_after(name, "--") ?: name, value);
	return json;
}

static void write_json(const struct schema *schema, const void *request, struct buffer *out)
{
	json_auto_t *json = request_json(schema, request);
	write_compact(json, out);
}

/* Brief JSON leaves out what is zero, such as the availability `active`, though the request sets it. */
static void show_choice(json_t *json, const char *flag, const char *name, const char *value)
{
	if (json_object_del(json, flag) == 0)
		json_object_set_new(json, name, json_string(value));
}

/* An edit of labels alone is the commonest small write, and making JSON would be much of its cost. */
static void write_node_update(const struct node_update *request, struct buffer *out)
{
	struct node_update rest = *request;
	rest.node = NULL;
	rest.add_labels = (label_array){ 0 };
	ARRAY_EACH(label, &request->add_labels) {
		buffer_separate(out, ", ");
		buffer_add_text(out, label->key);
		buffer_add_text(out, "=");
		buffer_add_text(out, text_or(label->value, ""));
	}
	if (schema_is_zero(&node_update_schema, &rest))
		return;
	buffer_separate(out, ", ");
	json_auto_t *json = request_json(&node_update_schema, &rest);
	show_choice(json, "sets_availability", "availability", enum_name(availability_names, rest.availability));
	show_choice(json, "sets_role", "role", enum_name(node_role_names, rest.role));
	write_compact(json, out);
}

static void write_detail(const struct schema *schema, const void *request, struct buffer *out)
{
	if (schema == &exec_request_schema) {
		write_exec(request, out);
	} else if (schema == &services_scale_schema) {
		write_scales(request, out);
	} else if (schema == &services_put_schema) {
		write_images(request, out);
	} else if (schema == &token_request_schema) {
		buffer_add_text(out, enum_name(node_role_names, ((const struct token_request *)request)->role));
	} else if (schema == &context_request_schema) {
		struct context_request without_key = *(const struct context_request *)request;
		without_key.public_key = NULL;
		write_json(schema, &without_key, out);
	} else if (schema == &node_update_schema) {
		write_node_update(request, out);
	} else if (schema == &rotation_request_schema) {
		buffer_add_text(out,
				enum_name(rotation_subject_names, ((const struct rotation_request *)request)->subject));
	} else if (schema == &cluster_settings_schema || schema == &team_put_schema) {
		write_json(schema, request, out);
	}
}

void subjects_describe(const struct state *state, const struct schema *schema, const void *request,
		       struct audit_record *ret)
{
	struct name_list list = { state };
	AUTO_BUFFER struct buffer detail = { 0 };
	if (request) {
		add_names(&list, schema, request, true);
		write_detail(schema, request, &detail);
	}
	if (list.left_out > 0)
		buffer_printf(&list.text, " and %zu more", list.left_out);
	bool is_of_cluster = !schema || (request && list.text.size == 0);
	ret->object = audit_text(is_of_cluster ? "cluster" : buffer_text(&list.text));
	ret->detail = audit_text(buffer_text(&detail));
	buffer_clear(&list.text);
}
