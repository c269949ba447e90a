/* The commands of the noun `image`. */
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/model/container.h"
#include "tools/ctl/output/output.h"

typedef ARRAY(json_t *) row_array;

static void write_digest(json_t *image, struct buffer *cell)
{
	buffer_printf(cell, "%.12s", text_or(text_after(row_text(image, "digest"), DIGEST_PREFIX), ""));
}

static void write_size(json_t *image, struct buffer *cell)
{
	if (row_number(image, "size_bytes") > 0)
		buffer_add_text(cell, size_text((uint64_t)row_number(image, "size_bytes")).text);
}

static const char *first_name(json_t *image)
{
	return text_or(json_string_value(json_array_get(json_object_get(image, "names"), 0)), "");
}

static int compare_images(const void *left, const void *right)
{
	json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
	return strverscmp(row_text(a, "node"), row_text(b, "node"))
		       ?: strcmp(first_name(a), first_name(b))
				  ?: strcmp(row_text(b, "last_used"), row_text(a, "last_used"));
}

/* Prints one node's warnings, and adds its images. */
static void take_list(json_t *list, row_array *images)
{
	size_t index;
	json_t *each, *warnings = json_object_get(list, "warnings"), *listed = json_object_get(list, "images");
	json_array_foreach(warnings, index, each)
		log_complain("warning: %s", json_string_value(each));
	json_array_foreach(listed, index, each)
		ARRAY_PUSH(images, each);
}

static int list(struct ctl *ctl)
{
	static const struct column columns[] = { { "NODE", "node" },
						 { "IMAGE", "names" },
						 { "DIGEST", .write = write_digest },
						 { "SIZE", .write = write_size },
						 { "LAST USED", "last_used" },
						 { "SERVICES", "services" },
						 { 0 } };
	json_auto_t *lists = NULL;
	int r = ctl_list(ctl, METHOD_IMAGE_LIST, &(struct query){ .node = (char *)option_value(&ctl->options, "node") },
			 &lists);
	if (r < 0)
		return r;
	AUTO_ARRAY row_array images = { 0 };
	for (size_t i = 0; i < json_array_size(lists); i++)
		take_list(json_array_get(lists, i), &images);
	ARRAY_SORT(&images, compare_images);
	json_auto_t *rows = json_array();
	ARRAY_EACH(image, &images)
		json_array_append(rows, *image);
	print_rows(ctl, rows, columns);
	return 0;
}

static const struct option_row list_options[] = { { "node", "NODE", "only this node's" }, { 0 } };

const struct ctl_command image_commands[] = {
	{ .verb = "ls",
	  .usage = "",
	  .summary = "list the images on each node, and the services that run them",
	  .run = list,
	  .kind = COMMAND_READS,
	  .options = list_options },
	{ 0 },
};
