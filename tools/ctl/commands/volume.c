/* The commands of the noun `volume`. */
#include "proto/model/volume.h"

#include "proto/base/text.h"
#include "tools/ctl/calls/fallbacks.h"
#include "tools/ctl/flags/flag_parts.h"
#include "tools/ctl/output/output.h"

#define NODE_OPTION                                                                                                    \
	{                                                                                                              \
		"node", "NODE", "the one on this node"                                                                 \
	}

static struct volume_request request_for(const struct ctl *ctl, enum volume_action action, char *name)
{
	return (struct volume_request){ (int)action, name, (char *)option_value(&ctl->options, "node") };
}

static int list(struct ctl *ctl)
{
	static const struct column columns[] = {
		{ "NAME", "name" },   { "NODE", "node" },   { "NODE STATE", "node_state" },
		{ "STATE", "state" }, { "SLOTS", "slots" }, { 0 }
	};
	struct query query = { ctl->operands, .node = (char *)option_value(&ctl->options, "node") };
	return print_listing(ctl, METHOD_VOLUME_LIST, &query, ctl->operands.count > 0 ? NULL : columns);
}

static int create(struct ctl *ctl)
{
	struct volume_request request = request_for(ctl, VOLUME_CREATE, ctl->operands.items[0]);
	if (!request.node)
		return error_set(
			&ctl->err, -EINVAL,
			"expected --node NODE; a volume that may be anywhere is made when it is first mounted");
	AUTO(labels_clear) label_array labels = { 0 };
	flag_labels_read(&ctl->options, "label", &labels);
	request.labels = labels;
	return ctl_change(ctl, METHOD_VOLUME_UPDATE, &request, AWAIT_NOTHING);
}

static int release_or_remove(struct ctl *ctl, enum volume_action action)
{
	bool erases = action == VOLUME_FORGET && !option_given(&ctl->options, "force");
	json_auto_t *done = json_array();
	ARRAY_EACH(name, &ctl->operands) {
		struct volume_request request = request_for(ctl, action, *name);
		int r = erases ? ctl_remove_volume(ctl, &request) : ctl_call(ctl, METHOD_VOLUME_UPDATE, &request, NULL);
		if (r < 0)
			return r;
		const char *word = action == VOLUME_RELEASE ? "released" : erases ? "removed" : "forgotten";
		json_array_append_new(done, change_row(NULL, *name, word));
		if (!ctl->json)
			print_line("%s: %s", *name, word);
	}
	if (ctl->json)
		print_document(ctl, done);
	return 0;
}

static int release(struct ctl *ctl)
{
	return release_or_remove(ctl, VOLUME_RELEASE);
}

static int erase(struct ctl *ctl)
{
	return release_or_remove(ctl, VOLUME_FORGET);
}

static const struct option_row node_options[] = { NODE_OPTION, { 0 } };
static const struct option_row create_options[] = { NODE_OPTION, { "label", "KEY=VALUE", "a label" }, { 0 } };
static const struct option_row remove_options[] = {
	NODE_OPTION, { "force", NULL, "only forget it, and leave the data on its node", 'f' }, { 0 }
};

const struct ctl_command volume_commands[] = {
	{ .verb = "create",
	  .usage = "--node NODE NAME",
	  .summary = "say which node a volume is to be on",
	  .run = create,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = 1,
	  .options = create_options },
	{ .verb = "ls",
	  .usage = "",
	  .summary = "list volumes, and the slots that stay with them",
	  .run = list,
	  .kind = COMMAND_READS,
	  .least_operands = 0,
	  .most_operands = 0,
	  .options = node_options },
	{ .verb = "inspect",
	  .usage = "VOLUME...",
	  .summary = "show volumes",
	  .run = list,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER,
	  .options = node_options },
	{ .verb = "release",
	  .usage = "VOLUME...",
	  .summary = "let their slots go to other nodes, without the data",
	  .run = release,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER,
	  .options = node_options },
	{ .verb = "rm",
	  .usage = "VOLUME...",
	  .summary = "delete volumes and their data",
	  .run = erase,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER,
	  .options = remove_options },
	{ 0 },
};
