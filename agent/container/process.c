/* The process that a container runs. Each setting comes from the service if it has one, and else from the image. */
#include <fcntl.h>
#include <sys/resource.h>

#include "agent/container/bundle.h"
#include "agent/launch/environment.h"
#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

static void add_image_words(const json_t *list, size_t first, string_array *words)
{
	for (size_t i = first; i < json_array_size(list); i++)
		ARRAY_PUSH(words, xstrdup(text_or(json_string_value(json_array_get(list, i)), "")));
}

static int add_arguments(struct bundle *bundle, struct error *err)
{
	const struct container *container = bundle->container;
	AUTO(string_array_clear) string_array words = { 0 };
	if (!container->has_entrypoint)
		add_image_words(json_object_get(bundle->of_image, "Entrypoint"), 0, &words);
	ARRAY_EACH(word, &container->entrypoint)
		ARRAY_PUSH(&words, xstrdup(*word));
	/* In Docker, an entrypoint of one empty string means that there is none. */
	if (words.count == 1 && text_is_empty(words.items[0]))
		string_array_clear(&words);
	if (!container->has_entrypoint && bundle->spec->command.count == 0)
		add_image_words(json_object_get(bundle->of_image, "Cmd"), 0, &words);
	json_t *arguments = json_words(container->init ? INIT_TARGET " --" : "");
	size_t before = json_array_size(arguments);
	json_add_strings(arguments, &words);
	json_add_strings(arguments, &bundle->spec->command);
	json_object_set_new(bundle->process, "args", arguments);
	return json_array_size(arguments) > before ? 0
						   : error_set(err, -EINVAL, "neither it nor its image has a command");
}

static json_t *environment_of(const struct bundle *bundle)
{
	AUTO(labels_clear) label_array variables = { 0 };
	AUTO(string_array_clear) string_array of_image = { 0 };
	labels_set(&variables, "PATH", DEFAULT_PATH);
	labels_set(&variables, "HOME", bundle->account.home);
	labels_set(&variables, "HOSTNAME", bundle->hostname);
	if (bundle->container->tty)
		labels_set(&variables, "TERM", "xterm");
	add_image_words(json_object_get(bundle->of_image, "Env"), 0, &of_image);
	ARRAY_EACH(assignment, &of_image)
		labels_set_text(&variables, *assignment);
	environment_add(&variables, bundle->launch);
	json_t *list = json_array();
	ARRAY_EACH(variable, &variables)
		json_array_append_new(list, json_sprintf("%s=%s", variable->key, variable->value));
	return list;
}

void process_set_variable(json_t *process, const char *key, const char *value, const char *if_it_is)
{
	AUTO_FREE char *prefix = xasprintf("%s=", key);
	json_t *list = json_object_get(process, "env");
	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *old = text_after(text_or(json_string_value(json_array_get(list, i)), ""), prefix);
		if (old && (!if_it_is || text_equal(old, if_it_is)))
			json_array_set_new(list, i, json_sprintf("%s%s", prefix, value));
		if (old)
			return;
	}
	json_array_append_new(list, json_sprintf("%s%s", prefix, value));
}

/* Represents "unlimited" as -1, which `runtime_json` turns back into 2^64-1. */
static json_int_t limit_number(uint64_t limit)
{
	return limit > INT64_MAX ? -1 : (json_int_t)limit;
}

static void add_limit(json_t *list, const char *type, uint64_t soft, uint64_t hard)
{
	json_array_append_new(
		list, json_pack("{s:s,s:I,s:I}", "type", type, "soft", limit_number(soft), "hard", limit_number(hard)));
}

static json_t *limits_of(const struct container *container)
{
	json_t *list = json_array();
	bool limits_files = false;
	ARRAY_EACH(limit, &container->ulimits) {
		limits_files |= text_equal(limit->name, "nofile");
		AUTO_FREE char *type = xasprintf("RLIMIT_%s", limit->name);
		text_to_upper(type);
		add_limit(list, type, limit->soft, limit->hard);
	}
	/* Images count on Docker's high limit, where systemd gives a service a soft limit of 1024. */
	struct rlimit files;
	if (!limits_files && getrlimit(RLIMIT_NOFILE, &files) == 0)
		add_limit(list, "RLIMIT_NOFILE", files.rlim_max, files.rlim_max);
	return list;
}

int bundle_add_process(struct bundle *bundle, struct error *err)
{
	const char *directory =
		text_or(bundle->spec->working_dir, text_or(member_text(bundle->of_image, "WorkingDir"), "/"));
	json_object_update_new(bundle->process,
			       json_pack("{s:o,s:s+,s:o,s:o}", "user", account_to_json(&bundle->account), "cwd",
					 directory[0] == '/' ? "" : "/", directory, "env", environment_of(bundle),
					 "rlimits", limits_of(bundle->container)));
	json_object_set_new(bundle->process, "terminal", json_boolean(bundle->container->tty));
	const struct task_streams *streams = bundle->launch->streams;
	if (streams && streams->terminal && streams->rows > 0)
		json_object_set_new(
			bundle->process, "consoleSize",
			json_pack("{s:i,s:i}", "height", (uint16_t)streams->rows, "width", (uint16_t)streams->columns));
	if (bundle->container->oom_score_adj != 0)
		json_object_set_new(bundle->process, "oomScoreAdj", json_integer(bundle->container->oom_score_adj));
	return add_arguments(bundle, err);
}

static uint64_t milliseconds(const json_t *check, const char *key)
{
	json_int_t ns = json_integer_value(json_object_get(check, key));
	return ns > 0 ? (uint64_t)ns / NS_PER_MS : 0;
}

/* If the check is a script for /bin/sh, gives it to the image's SHELL instead. */
static void use_images_shell(const struct bundle *bundle, struct health_check *check)
{
	const json_t *shell = json_object_get(bundle->of_image, "Shell");
	string_array *command = &check->command;
	if (json_array_size(shell) == 0 || command->count != 3 || !text_equal(command->items[0], "/bin/sh") ||
	    !text_equal(command->items[1], "-c"))
		return;
	char *script = xstrdup(command->items[2]);
	string_array_clear(command);
	add_image_words(shell, 0, command);
	ARRAY_PUSH(command, script);
}

struct health_check *bundle_health_check(const struct bundle *bundle)
{
	const json_t *given = json_object_get(bundle->of_image, "Healthcheck"), *test = json_object_get(given, "Test");
	const char *form = json_string_value(json_array_get(test, 0));
	SCOPED(health_check, of_image);
	of_image = (struct health_check){ .interval_ms = milliseconds(given, "Interval"),
					  .timeout_ms = milliseconds(given, "Timeout"),
					  .start_period_ms = milliseconds(given, "StartPeriod"),
					  .start_interval_ms = milliseconds(given, "StartInterval"),
					  .retries = (uint32_t)json_integer_value(json_object_get(given, "Retries")) };
	if (text_equal(form, "CMD"))
		add_image_words(test, 1, &of_image.command);
	if (text_equal(form, "CMD-SHELL")) {
		health_check_set_script(&of_image, text_or(json_string_value(json_array_get(test, 1)), ""));
		use_images_shell(bundle, &of_image);
	}
	/* A service's script was written for /bin/sh, so it gets another shell only if there is no such file. */
	struct health_check *check = health_check_resolve(bundle->spec->health, &of_image);
	AUTO_CLOSE int usual_shell = file_open_in_root(bundle->image_root, "/bin/sh", O_PATH);
	if (check && usual_shell < 0)
		use_images_shell(bundle, check);
	return check;
}
