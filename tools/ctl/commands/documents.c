/* The nouns `secret` and `config`. */
#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/text.h"
#include "tools/ctl/flags/flag_parts.h"
#include "tools/ctl/output/output.h"

static int kind_of(const struct ctl *ctl)
{
	return text_equal(ctl->noun, "secret") ? DOCUMENT_SECRET : DOCUMENT_CONFIG;
}

static int put_document(struct ctl *ctl, bool replaces)
{
	const char *path = ctl->operands.items[1];
	AUTO_BUFFER struct buffer content = { 0 };
	if (name_check(ctl->noun, ctl->operands.items[0], &ctl->err) < 0 ||
	    (text_equal(path, "-") ? file_read_fd(STDIN_FILENO, "standard input", LARGEST_DOCUMENT, &content, &ctl->err)
				   : file_read(path, LARGEST_DOCUMENT, &content, &ctl->err)) < 0)
		return -EINVAL;
	SCOPED(services_put, put);
	put.replaces_documents = replaces;
	*ARRAY_ADD(&put.documents) = (struct document){ .kind = kind_of(ctl),
							.name = xstrdup(ctl->operands.items[0]),
							.content = buffer_take(&content) };
	flag_labels_read(&ctl->options, "label", &put.documents.items[0].labels);
	return ctl_change(ctl, METHOD_SERVICES_PUT, &put, AWAIT_SERVICES);
}

static int create(struct ctl *ctl)
{
	return put_document(ctl, false);
}

static int update(struct ctl *ctl)
{
	return put_document(ctl, true);
}

static int list(struct ctl *ctl)
{
	static const struct column columns[] = {
		{ "ID", "id" },           { "NAME", "name" },         { "VERSION", "version" },
		{ "CREATED", "created" }, { "SERVICES", "services" }, { 0 },
	};
	return print_listing(ctl, METHOD_DOCUMENT_LIST, &(struct document_request){ kind_of(ctl) }, columns);
}

static int inspect(struct ctl *ctl)
{
	return print_listing(ctl, METHOD_DOCUMENT_LIST, &(struct document_request){ kind_of(ctl), ctl->operands },
			     NULL);
}

static int remove_documents(struct ctl *ctl)
{
	return ctl_change(ctl, METHOD_DOCUMENTS_REMOVE, &(struct document_request){ kind_of(ctl), ctl->operands },
			  AWAIT_NOTHING);
}

static const struct option_row create_options[] = { { "label", "KEY=VALUE", "a label", 'l' }, { 0 } };

const struct ctl_command document_commands[] = {
	{ .verb = "create",
	  .usage = "NAME FILE|-",
	  .summary = "store a file's content under a new name",
	  .run = create,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 2,
	  .most_operands = 2,
	  .options = create_options },
	{ .verb = "update",
	  .usage = "NAME FILE|-",
	  .summary = "store a new version, and roll it out to the services that use it",
	  .run = update,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 2,
	  .most_operands = 2 },
	{ .verb = "ls",
	  .usage = "",
	  .summary = "list them, with the services that use them",
	  .run = list,
	  .kind = COMMAND_READS },
	{ .verb = "inspect",
	  .usage = "NAME...",
	  .summary = "show them; a secret's content is never shown",
	  .run = inspect,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER },
	{ .verb = "rm",
	  .usage = "NAME...",
	  .summary = "remove those that no service uses",
	  .run = remove_documents,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER },
	{ 0 },
};
