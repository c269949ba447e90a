#include "tools/ctl/flags/service_flags.h"

#include "proto/base/text.h"
#include "proto/stack/networks.h"
#include "tools/ctl/flags/container_flags.h"
#include "tools/ctl/flags/flag_parts.h"
#include "tools/ctl/flags/logging_flags.h"
#include "tools/ctl/flags/network_flags.h"
#include "tools/ctl/flags/setting_flags.h"

static int read_health(const struct options *options, struct service_spec *spec, struct error *err)
{
	bool is_tuned = false, is_off = option_given(options, "no-healthcheck");
	ARRAY_EACH(use, &options->used)
		is_tuned |= text_after(use->row->name, "health-") != NULL;
	if (is_tuned && is_off)
		return error_set(err, -EINVAL, "--no-healthcheck goes with no --health option");
	if (!is_tuned && !is_off)
		return 0;
	if (is_off)
		schema_free(&health_check_schema, TAKE(spec->health));
	struct health_check *check = spec->health = spec->health ?: NEW(struct health_check);
	check->disabled = is_off;
	if (option_given(options, "health-cmd"))
		health_check_set_script(check, option_value(options, "health-cmd"));
	return 0;
}

static bool remove_label(struct label_sets *sets, const struct option_use *use)
{
	/* A stack file's `labels` are the container's, and --label-rm removes those too. */
	bool was_the_services = text_equal(use->row->name, "label-rm") && labels_remove(&sets->service, use->value);
	return labels_remove(&sets->container, use->value) || was_the_services;
}

static int read_labels(const struct options *options, struct service_definition *service, struct error *err)
{
	struct label_sets *sets = service->label_sets = service->label_sets ?: NEW(struct label_sets);
	ARRAY_EACH(use, &options->used) {
		const char *name = use->row->name;
		if ((text_equal(name, "label-rm") || text_equal(name, "container-label-rm")) &&
		    !remove_label(sets, use))
			return error_set(err, -EINVAL, "--%s: the service has no %s\"%.80s\"", name,
					 text_equal(name, "label-rm") ? "" : "container label ", use->value);
	}
	ARRAY_EACH(use, &options->used) {
		const char *name = use->row->name;
		if (text_equal(name, "label") || text_equal(name, "label-add"))
			labels_set_text(&sets->service, use->value);
		if (text_equal(name, "container-label") || text_equal(name, "container-label-add"))
			labels_set_text(&sets->container, use->value);
	}
	label_sets_merge(sets, &service->spec.labels);
	return 0;
}

static int apply_settings(const struct options *options, struct service_spec *spec, struct error *err)
{
	bool is_on_host = host_networking_unpack(spec);
	int r = setting_flags_apply(options, spec, err);
	if (text_equal(option_value(options, "schedule"), "none"))
		schema_free(&schedule_schema, TAKE(spec->schedule));
	if (option_given(options, "no-realtime"))
		schema_free(&realtime_schema, TAKE(spec->realtime));
	if (option_given(options, "gang") && !spec->gang)
		spec->gang = NEW(struct gang);
	if (option_given(options, "no-gang"))
		schema_free(&gang_schema, TAKE(spec->gang));
	extra_hosts_normalise(spec->networking);
	if (is_on_host)
		host_networking_pack(spec);
	return r;
}

int service_apply_flags(const struct options *options, string_array command, struct service_definition *service,
			struct error *err)
{
	/* Flags that create a part of the spec, such as --network, come before those that set its members. */
	struct service_spec *spec = &service->spec;
	if (read_health(options, spec, err) < 0 ||
	    option_count(options, "replicas", 0, MOST_REPLICAS, &service->replicas, err) < 0 ||
	    option_choice(options, "endpoint-mode", endpoint_mode_names + ENDPOINT_DEFAULT, &service->endpoint_mode,
			  err) < 0 ||
	    network_flags_apply(options, spec, err) < 0 || spec_apply_list_flags(options, spec, err) < 0 ||
	    read_labels(options, service, err) < 0 || apply_settings(options, spec, err) < 0 ||
	    container_flags_apply(options, spec, err) < 0 || logging_flags_apply(options, spec, err) < 0)
		return -EINVAL;
	if (platform_check(option_value(options, "platform"), err) < 0)
		return error_prefix(err, -EINVAL, "platform");
	if (mode_is_global(service->mode) && option_given(options, "replicas"))
		return error_set(err, -EINVAL, "a global service runs once on every node, so it takes no --replicas");
	if (command.count > 0)
		string_array_clear(&service->spec.command);
	ARRAY_EACH(word, &command)
		ARRAY_PUSH(&service->spec.command, xstrdup(*word));
	AUTO(flaw_clear) struct flaw flaw = { 0 };
	return service_definition_check(service, &flaw) < 0 ? flaw_tell(&flaw, err) : 0;
}
