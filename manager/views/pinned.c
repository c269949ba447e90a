#include "manager/views/pinned.h"

#include "store/state/volumes.h"

enum { MOST_NAMED = 3 };

char *pinned_explain(const struct state *state, const struct node_info *node, uint32_t *ret_count)
{
	*ret_count = 0;
	if (node->node.availability != AVAILABILITY_DRAIN || node->node.stops_pinned || node->node.state != NODE_READY)
		return NULL;
	struct buffer text = { 0 };
	NODE_TASKS_EACH(task, node) {
		bool may_stay = task_is_serving(task) && task->service->service.mode == MODE_REPLICATED;
		const struct volume *home = may_stay ? volume_home(state, task) : NULL;
		if (!home || ++*ret_count > MOST_NAMED)
			continue;
		AUTO_FREE char *name = task_name(task);
		buffer_separate(&text, ", ");
		buffer_printf(&text, "%.60s stays with its volume %.60s", name, home->name);
	}
	if (*ret_count == 0)
		return NULL;
	if (*ret_count > MOST_NAMED)
		buffer_printf(&text, ", as do %u more", *ret_count - MOST_NAMED);
	const char *them = *ret_count == 1 ? "it" : "them";
	buffer_printf(&text,
		      "; `ctl node drain --stop-pinned %s` stops %s until the node is active again, and `ctl volume "
		      "release` moves %s without the data",
		      node->node.name, them, them);
	return buffer_take_text(&text);
}
