#include "tools/ctl/flags/service_options.h"

#include "proto/base/text.h"
#include "tools/ctl/flags/setting_flags.h"

enum { MOST_OPTIONS = 256 };
struct option_row service_options[MOST_OPTIONS], service_update_options[MOST_OPTIONS];

/* The flags that have readers of their own in this folder. The others come from the spec's field tables. */
static const struct option_row shared_rows[] = {
	{ "replicas", "COUNT", "how many tasks (default 1)" },
	{ "env", "KEY[=VALUE]", "a variable; without a value, ctl's own", .letter = 'e' },
	{ "label", "KEY=VALUE", "a label", .letter = 'l' },
	{ "container-label", "KEY=VALUE", "a label of its tasks rather than of the service" },
	{ "secret", "NAME[,target=PATH][,uid=N][,gid=N][,mode=MODE]", "a secret, as a file in " SECRETS_DIRECTORY },
	{ "config", "NAME[,target=PATH][,uid=N][,gid=N][,mode=0444]", "a config, as a file" },
	{ "log-driver", "journald|syslog|local|none",
	  "where its output goes (default, or if empty: as the agent says)" },
	{ "log-opt", "KEY=VALUE", "syslog-address, syslog-facility, syslog-format or tag; an empty value removes it" },
	{ "health-cmd", "SCRIPT", "a check for /bin/sh; a task is running once it passes" },
	{ "no-healthcheck", NULL, "run no check" },
	{ "publish", "[PUBLISHED:]TARGET[/PROTOCOL]",
	  "a published port; or published=,target=,protocol=,mode=", .letter = 'p' },
	{ "endpoint-mode", "vip|dnsrr|default", "whether its name gives a virtual IP or its tasks; no task restarts" },
	{ "hugepages", "SIZE=COUNT", "so many hugepages, such as 2Mi=512" },
	{ "device", "RESOURCE=COUNT", "so many of what agents offer with --device, or of a CDI kind" },
	{ "devices", "RESOURCE=COUNT", "as --device" },
	{ "gpus", "COUNT|all|device=ID[,ID]", "GPUs from the node's CDI files; also driver=nvidia|amd|cdi|KIND" },
	{ "core-sched", "[GROUP][,policy=group|exclusive|none][,required=false]",
	  "give its tasks a core-scheduling cookie" },
	{ "gang", NULL, "place its tasks all together or not at all" },
	{ "constraint", "KEY==VALUE", "a placement constraint, with == or !=" },
	{ "spread", "LABEL[,max_skew=N][,soft]", "spread tasks evenly over a node label's values" },
	{ "near", "SERVICE[,by=LABEL][,soft]", "place tasks where that service has one" },
	{ "avoid", "SERVICE[,by=LABEL][,soft]", "place tasks where that service has none" },
	{ "placement-pref", "spread=node.labels.NAME",
	  "spread tasks where that can be done; each is a level beneath the last" },
	{ "generic-resource", "NAME=COUNT", "so many of what agents offer with --resource" },
	{ "entrypoint", "COMMAND", "in place of the image's, whose command is then dropped too" },
	{ "mount", "[type=volume|bind|tmpfs,][source=S,]target=T[,readonly]",
	  "a mount; also volume-nocopy, volume-subpath, volume-opt, volume-label, bind-propagation, tmpfs-size and "
	  "tmpfs-mode" },
	{ "sysctl", "KEY=VALUE", "a kernel setting of the container's namespaces" },
	{ "ulimit", "NAME=SOFT[:HARD]", "a resource limit; -1 is none" },
	{ "security-opt", "OPTION",
	  "no-new-privileges; or, on nodes that allow it, seccomp=FILE|unconfined and the like" },
	{ "registry-auth", "SECRET", "log in to the registry with this secret, a Docker config.json" },
	{ "with-registry-auth", NULL, "give it your own login to the registry, as a secret" },
	{ "cpuset", "LIST", "exactly these CPUs, to itself" },
	{ "network", "NAME|host|none", "a network to join; or name=,alias= (default: the network named default)" },
};

static const struct option_row update_rows[] = {
	{ "image", "IMAGE", "another image" },
	{ "force", NULL, "replace the tasks, or run the job again, even if nothing has changed for them" },
	{ "no-resolve-image", NULL, "keep the image's digest, even with --force" },
	{ "rollback", NULL, "change nothing else, and do as `service rollback` does" },
	{ "no-gang", NULL, "take it out of its gang" },
	{ "no-realtime", NULL, "undo --realtime" },
	{ "if-version", "VERSION", "refuse unless the service is still at this version" },
	{ "env-add", "KEY[=VALUE]", "as --env" },
	{ "env-rm", "KEY", "remove a variable" },
	{ "label-add", "KEY=VALUE", "as --label" },
	{ "label-rm", "KEY", "remove a label" },
	{ "container-label-add", "KEY=VALUE", "as --container-label" },
	{ "container-label-rm", "KEY", "remove a container label" },
	{ "publish-add", "PORT", "as --publish, keeping the others" },
	{ "publish-rm", "TARGET[/PROTOCOL]", "remove a port" },
	{ "secret-add", "NAME", "as --secret, keeping the others" },
	{ "secret-rm", "NAME", "remove a secret" },
	{ "config-add", "NAME", "as --config, keeping the others" },
	{ "config-rm", "NAME", "remove a config" },
	{ "constraint-add", "KEY==VALUE", "as --constraint, keeping the others" },
	{ "constraint-rm", "KEY==VALUE", "remove a constraint" },
	{ "placement-pref-add", "spread=LABEL", "as --placement-pref, keeping the others" },
	{ "placement-pref-rm", "spread=LABEL", "remove a preference" },
	{ "mount-add", "MOUNT", "as --mount, keeping those with other targets" },
	{ "mount-rm", "TARGET", "remove a mount" },
	{ "network-add", "NAME", "as --network, keeping the others" },
	{ "network-rm", "NAME", "leave a network" },
};

/* The order of the help, where some lines refer to the one above. Flags that are not named here come last. */
static const char help_order[] =
	"image no-read-only no-init force no-resolve-image if-version env-add env-rm label-add label-rm "
	"container-label-add "
	"container-label-rm publish-add publish-rm secret-add secret-rm config-add config-rm constraint-add "
	"constraint-rm placement-pref-add placement-pref-rm mount-add mount-rm network-add network-rm replicas "
	"max-concurrent env label container-label user workdir hostname secret config health-cmd health-interval "
	"health-timeout health-retries health-start-period health-start-interval no-healthcheck update-parallelism "
	"update-delay update-order update-monitor update-failure-action update-max-failure-ratio progress-deadline "
	"rollback-parallelism rollback-delay rollback-order rollback-monitor rollback-failure-action "
	"rollback-max-failure-ratio publish stop-signal stop-grace-period restart-condition restart-delay "
	"restart-max-attempts restart-window reserve-cpu reserve-memory limit-cpu limit-memory exclusive-cpus "
	"cpu-pool cpu-kind whole-cores no-whole-cores numa hugepages device devices gpus qos core-sched constraint "
	"replicas-max-per-node spread near avoid placement-pref platform generic-resource priority preempt entrypoint "
	"mount cap-add cap-drop read-only init sysctl ulimit limit-pids registry-auth with-registry-auth "
	"cpuset network dns dns-search "
	"dns-option host domainname ";

static void fill_table(struct option_row *table, const option_row_array *rows)
{
	AUTO(string_array_clear) string_array order = { 0 };
	text_split(help_order, " ", &order);
	assert(rows->count < MOST_OPTIONS);
	ARRAY_EACH(name, &order)
		ARRAY_EACH(row, rows)
			if (text_equal(row->name, *name))
				*table++ = *row;
	ARRAY_EACH(row, rows)
		if (!text_listed(&order, row->name))
			*table++ = *row;
}

void service_options_fill(void)
{
	if (service_options->name)
		return;
	AUTO_ARRAY option_row_array shared = { 0 };
	AUTO_ARRAY option_row_array of_update = { 0 };
	for (size_t i = 0; i < COUNT_OF(shared_rows); i++)
		ARRAY_PUSH(&shared, shared_rows[i]);
	for (size_t i = 0; i < COUNT_OF(update_rows); i++)
		ARRAY_PUSH(&of_update, update_rows[i]);
	setting_flags_list(&shared, &of_update);
	fill_table(service_options, &shared);
	fill_table(service_update_options, &of_update);
}
