/* Services, and the services that they extend. A base is read anew for each heir, so its keys have places there. */
#include "proto/base/text.h"
#include "tools/stack/convert.h"
#include "tools/stack/merge.h"
#include "tools/stack/sources.h"

enum { LONGEST_CHAIN = 32 };

struct source_file {
	char *name, *folder;
	struct yaml_tree tree; /* empty for the file in hand, which its reader owns */
	const struct yaml_node *services;
	json_t *index; /* a service's name to its position */
};

struct library {
	ARRAY(struct source_file *) documents;
	json_t *index; /* a path to its position */
};

static struct source_file *add_document(struct library *library, const char *name, const char *folder)
{
	struct source_file *document = NEW(struct source_file);
	*document = (struct source_file){ xstrdup(name), folder ? xstrdup(folder) : NULL, .index = json_object() };
	ARRAY_PUSH(&library->documents, document);
	return document;
}

static void index_services(struct source_file *document, const struct yaml_node *services)
{
	document->services = services;
	for (size_t i = 0; services && services->kind == YAML_MAP && i < services->items.count; i++)
		json_object_set_new(document->index, services->items.items[i].key->text, json_integer((json_int_t)i));
}

static void library_clear(struct library *library)
{
	ARRAY_EACH(document, &library->documents) {
		free((*document)->name);
		free((*document)->folder);
		yaml_tree_clear(&(*document)->tree);
		json_decref((*document)->index);
		free(*document);
	}
	array_clear(&library->documents);
	json_decref(library->index);
}

static const struct source_file *open_document(struct reader *reader, struct library *library, const char *path)
{
	json_t *known = json_object_get(library->index, path);
	if (known)
		return library->documents.items[json_integer_value(known)];
	json_object_set_new(library->index, path, json_integer((json_int_t)library->documents.count));
	AUTO_FREE char *folder = path_folder(path);
	struct source_file *document = add_document(library, path, folder);
	AUTO_BUFFER struct buffer content = { 0 };
	if (source_read(reader->stack, path, &content, reader->err) < 0 ||
	    yaml_tree_parse(path, buffer_view(&content), &document->tree, reader->err) < 0)
		return NULL;
	index_services(document, node_under(document->tree.root, "services"));
	return document;
}

static json_t *read_service(struct reader *reader, struct library *library, const struct source_file *document,
			    const struct yaml_node *node, const struct key *key, unsigned depth);

static json_t *read_base(struct reader *reader, struct library *library, const struct source_file *document,
			 const struct yaml_node *extends, const struct key *key, unsigned depth)
{
	json_auto_t *reference = as_first_or_mapping(reader, extends, &(struct key){ .keys = extends_keys });
	if (!reference)
		return NULL;
	if (depth == LONGEST_CHAIN)
		return reader_refuse(reader, extends, "services extend one another in a circle, or more than %d deep",
				     LONGEST_CHAIN);
	const char *name = member_text(reference, "service"), *file = member_text(reference, "file");
	if (file && !(document = open_document(reader, library, file)))
		return reader_pass_error(reader, extends);
	json_t *position = json_object_get(document->index, name);
	if (!position)
		return reader_refuse(reader, extends, "there is no service \"%.80s\" to extend in %s", name,
				     document->name);
	const struct yaml_node *base = document->services->items.items[json_integer_value(position)].value;
	if (stack_count_growth(reader->stack, base->weight, reader->err) < 0)
		return reader_pass_error(reader, extends);
	const char *own_file = reader->file, *own_folder = reader->folder;
	reader->file = document->name;
	reader->folder = document->folder;
	json_t *service = read_service(reader, library, document, base, key, depth + 1);
	reader->file = own_file;
	reader->folder = own_folder;
	return service;
}

static json_t *read_service(struct reader *reader, struct library *library, const struct source_file *document,
			    const struct yaml_node *node, const struct key *key, unsigned depth)
{
	const struct yaml_node *extends = node_under(node, "extends");
	if (!extends)
		return as_mapping(reader, node, key);
	json_auto_t *service = read_base(reader, library, document, extends, key, depth);
	json_auto_t *own = service ? as_mapping(reader, node, key) : NULL;
	if (!own)
		return NULL;
	json_object_del(own, "extends");
	merge_over(service, own, node);
	return TAKE(service);
}

static json_t *as_service(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	return read_service(reader, reader->library, reader->library->documents.items[0], node, key, 0);
}

json_t *as_services(struct reader *reader, const struct yaml_node *node, const struct key *key)
{
	if (node->kind != YAML_MAP)
		return reader_refuse_kind(reader, node, "a mapping from names to services");
	ARRAY_EACH(item, &node->items)
		if (name_check("service", item->key->text, reader->err) < 0)
			return reader_pass_error(reader, item->key);
	AUTO(library_clear) struct library library = { .index = json_object() };
	index_services(add_document(&library, reader->file, reader->folder), node);
	reader->library = &library;
	json_t *services = reader_map(reader, node, key, as_service);
	reader->library = NULL;
	return services;
}
