/* The command line of `paddock agent`. */
#include "agent/agent.h"
#include "agent/isolate/hierarchy.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/wire/address.h"
#include "tools/paddock/daemon_options.h"
#include "tools/paddock/logging.h"
#include "tools/paddock/offer.h"
#include "tools/paddock/paddock.h"
#include "tools/paddock/readiness.h"

static int read_labels(const struct options *options, label_array *labels, struct error *err)
{
	ARRAY_EACH(use, &options->used) {
		if (!text_equal(use->row->name, "label"))
			continue;
		if (!text_is_utf8(use->value, strlen(use->value)))
			return error_set(err, -EINVAL, "--label \"%.80s\" is not valid UTF-8", use->value);
		labels_set_text(labels, use->value);
	}
	if (labels_get(labels, HOSTNAME_LABEL))
		return error_set(err, -EINVAL, "--label: " HOSTNAME_LABEL " is always the node's name; give --name");
	return labels_check(labels, err) < 0 ? error_prefix(err, -EINVAL, "--label") : 0;
}

/* Reads each --resource, as NAME=COUNT or NAME=ID,ID. The ids of one name may come in several options. */
static int read_resources(const struct options *options, struct node_description *into, struct error *err)
{
	ARRAY_EACH(use, &options->used) {
		if (!text_equal(use->row->name, "resource"))
			continue;
		const char *equals = strchr(use->value, '=');
		if (!equals || !equals[1] || !text_is_utf8(use->value, strlen(use->value)))
			return error_set(err, -EINVAL, "--resource: expected NAME=COUNT or NAME=ID,ID, not \"%.80s\"",
					 use->value);
		AUTO_FREE char *kind = xstrndup(use->value, (size_t)(equals - use->value));
		bool is_count = equals[1 + strspn(equals + 1, "-.0123456789")] == '\0';
		struct offered_resource *resource = NULL;
		ARRAY_EACH(earlier, &into->resources)
			if (text_equal(earlier->kind, kind) && earlier->ids.count > 0 && !is_count)
				resource = earlier;
		if (!resource) {
			resource = ARRAY_ADD(&into->resources);
			resource->kind = TAKE(kind);
		}
		if (!is_count)
			text_split(equals + 1, ",", &resource->ids);
		else if (count_parse(equals + 1, 0, UINT32_MAX, &resource->count, err) < 0)
			return error_prefix(err, -EINVAL, "--resource %.80s", resource->kind);
	}
	return node_description_check(into, err) < 0 ? error_prefix(err, -EINVAL, "--resource") : 0;
}

static int check_host(const char *host, struct error *err)
{
	AUTO_FREE char *with_port = address_text(host, "1");
	struct address address;
	bool has_port = strchr(host, ':') && strchr(host, ':') == strrchr(host, ':');
	if (has_port || address_parse(with_port, &address, err) < 0)
		return error_set(err, -EINVAL,
				 "--advertise: expected a host name or an IP address, without a port, not \"%.80s\"",
				 host);
	return 0;
}

/* Reads the limits and the log driver. */
static int read_settings(const struct options *options, struct agent_options *ret, struct error *err)
{
	ret->pressure = (struct pressure_limits){ PRESSURE_DEFAULT, PRESSURE_DEFAULT };
	if (option_quantity(options, "min-free-disk", size_parse, &ret->pressure.disk_bytes, err) < 0 ||
	    option_quantity(options, "min-free-memory", size_parse, &ret->pressure.memory_bytes, err) < 0)
		return -EINVAL;
	if (node_logging_parse(text_or(option_value(options, "log-driver"), "local"), &ret->logging, err) < 0)
		return error_prefix(err, -EINVAL, "--log-driver");
	if (option_count(options, "mtu", LEAST_MTU, MOST_MTU, &ret->mtu, err) < 0 ||
	    option_quantity(options, "pull-timeout", duration_parse, &ret->pull_timeout_ms, err) < 0)
		return -EINVAL;
	if (option_given(options, "pull-timeout") && ret->pull_timeout_ms < 1000)
		return error_set(err, -EINVAL, "--pull-timeout: expected at least 1s");
	return 0;
}

static void agent_options_clear(struct agent_options *given)
{
	labels_clear(&given->labels);
	string_array_clear(&given->devices);
	string_array_clear(&given->cdi_directories);
	resolvers_clear(&given->resolvers);
	tuning_scope_clear(&given->tuning);
}

static int run_agent(const struct options *options, struct error *err)
{
	AUTO(daemon_options_clear) struct daemon_options common = { 0 };
	SCOPED(node_description, with_resources);
	AUTO(agent_options_clear)
	struct agent_options given = { .name_was_given = option_given(options, "name"),
				       .advertise = option_value(options, "advertise"),
				       .only_stop_tasks = option_given(options, "stop-tasks"),
				       .allows_privileged = option_given(options, "allow-privileged"),
				       .metrics = option_value(options, "metrics"),
				       .on_ready = readiness_announce };
	option_values(options, "cdi-dir", &given.cdi_directories);
	if (daemon_options_read(options, "node", &common, err) < 0 || read_labels(options, &given.labels, err) < 0 ||
	    read_resources(options, &with_resources, err) < 0 ||
	    (given.advertise && check_host(given.advertise, err) < 0) ||
	    offer_read(options, &given.offer, &given.devices, err) < 0)
		return -EINVAL;
	ARRAY_EACH(use, &options->used)
		if (text_equal(use->row->name, "resolver") && resolvers_add(&given.resolvers, use->value, err) < 0)
			return error_prefix(err, -EINVAL, "--resolver");
	if (read_settings(options, &given, err) < 0)
		return -EINVAL;
	if (option_given(options, "tune-host") && !given.only_stop_tasks &&
	    tuning_scope_parse(option_value(options, "tune-host"), &given.tuning, err) < 0)
		return error_prefix(err, -EINVAL, "--tune-host");
	const char *cgroup_parent = option_value(options, "cgroup-parent");
	if (cgroup_parent && cgroup_parent_choose(cgroup_parent, err) < 0)
		return error_prefix(err, -EINVAL, "--cgroup-parent");
	given.data_dir = common.data_dir;
	given.name = common.name;
	given.join = common.join;
	given.token = common.has_token ? &common.token : NULL;
	given.resources = with_resources.resources;
	return agent_run(&given, err);
}

static const struct option_row agent_options[] = {
	DATA_DIR_OPTION,
	JOIN_OPTIONS,
	NAME_OPTION,
	{ "label", "KEY=VALUE", "a node label" },
	{ "advertise", "HOST", "the node's address (default: the one it reaches a manager from)" },
	OFFER_OPTIONS,
	{ "resource", "NAME=COUNT|ID,ID", "offer a generic resource: so many, or these by name" },
	METRICS_OPTION,
	{ "mtu", "BYTES", "the MTU of containers (default: 50 less than that of the link to the other nodes)" },
	{ "resolver", "ADDRESS[:PORT]", "forward containers' DNS queries there (default: as /etc/resolv.conf says)" },
	{ "log-driver", "journald|syslog[=ADDRESS]",
	  "also send tasks' output there, unless a service has its own driver" },
	{ "min-free-disk", "SIZE", "with less, new tasks avoid this node; 0 is off (default: 10%, at most 2 GiB)" },
	{ "min-free-memory", "SIZE", "the same for available memory (default: 2%, at least 100 MiB)" },
	{ "pull-timeout", "DURATION", "give a pull up when its registry sends nothing for this long (default 1m)" },
	{ "cgroup-parent", "CGROUP",
	  "on cgroup v2, put tasks beneath this one, which has no processes (default: its own)" },
	{ "tune-host", "[=cgroup:PATH]",
	  "keep the host's processes and interrupts off exclusive CPUs; with a path, only the processes beneath it" },
	{ "allow-privileged", NULL,
	  "take containers that have privileged, the node's namespaces, or security profiles" },
	{ "stop-tasks", NULL, "stop the tasks that an earlier run left, undo its --tune-host, and exit" },
	LOG_OPTIONS,
	{ 0 },
};

const struct paddock_command agent_command = {
	.name = "agent",
	.usage = "--data-dir DIR [--join HOST:PORT --token TOKEN] [OPTIONS]",
	.summary = "an agent, which runs tasks on this machine; they outlive it",
	.options = agent_options,
	.run = run_agent,
};
