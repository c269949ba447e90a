#include "agent/launch/environment.h"

#include "proto/base/id.h"
#include "proto/base/text.h"

/* Sets DOCKER_RESOURCE_KIND for each generic resource, as Swarm does, except that the values keep their case. */
static void add_resource_variables(label_array *variables, const struct task_launch *task)
{
	ARRAY_EACH(resource, &task->spec.generic_resources) {
		AUTO_FREE char *name = xasprintf("DOCKER_RESOURCE_%s", resource->kind);
		AUTO_FREE char *count = xasprintf("%u", resource->count);
		text_to_upper(name);
		labels_set(variables, name, text_or(labels_get(&task->held.named_resources, resource->kind), count));
	}
}

static void add_device_variables(label_array *variables, const struct holdings *held)
{
	AUTO_BUFFER struct buffer of_cdi = { 0 };
	ARRAY_EACH(of_resource, &held->devices) {
		AUTO_FREE char *name = device_variable(of_resource->key);
		if (device_is_cdi(of_resource->value)) {
			buffer_separate(&of_cdi, ",");
			buffer_add_text(&of_cdi, of_resource->value);
		} else {
			labels_set(variables, name, of_resource->value);
		}
	}
	if (of_cdi.size > 0)
		labels_set(variables, "PADDOCK_CDI_DEVICES", buffer_text(&of_cdi));
}

void environment_add(label_array *variables, const struct launch *launch)
{
	AUTO_FREE char *slot = xasprintf("%u", launch->task->slot);
	if (launch->streams && launch->streams->terminal)
		labels_set(variables, "TERM", launch->streams->terminal);
	labels_set_all(variables, &launch->task->spec.environment);
	add_resource_variables(variables, launch->task);
	labels_set(variables, "PADDOCK_NODE", launch->node_name);
	labels_set(variables, "PADDOCK_NODE_IP", launch->node_address);
	labels_set(variables, "PADDOCK_SERVICE", launch->task->service);
	labels_set(variables, "PADDOCK_SLOT", slot);
	labels_set(variables, TASK_ID_VARIABLE, id_text(launch->id).text);
	labels_set(variables, "PADDOCK_CPUS", text_or(launch->task->held.cpus, ""));
	labels_set(variables, "PADDOCK_MEMS", text_or(launch->task->held.mems, ""));
	add_device_variables(variables, &launch->task->held);
}
