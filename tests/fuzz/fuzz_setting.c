/* Small languages: schedules, templates, images' names, mount and log options, env files, and the lines of a task's
 * log. */
#include "agent/observe/log_format.h"
#include "proto/base/cron.h"
#include "proto/base/text.h"
#include "proto/base/time_zone.h"
#include "proto/messages/log_lines.h"
#include "proto/model/grants.h"
#include "proto/model/template.h"
#include "proto/stack/env_file.h"
#include "tests/fuzz/fuzz.h"

/* The first line is the expression, and the second the zone. */
static void read_schedule(const string_array *lines)
{
	/* Just before the clocks go back in Europe, and just before they go forward. */
	static const uint64_t times_ms[] = { 1729990790000, 1743296390000 };
	const char *zone = lines->count > 1 ? lines->items[1] : NULL;
	struct cron cron;
	struct error err;
	if (cron_parse(lines->items[0], &cron, &err) < 0 || time_zone_check(zone, &err) < 0)
		return;
	for (size_t i = 0; i < COUNT_OF(times_ms); i++) {
		uint64_t next_ms = cron_next(&cron, zone, times_ms[i]);
		assert(next_ms > times_ms[i]);
		assert(next_ms == UINT64_MAX || cron_next(&cron, zone, next_ms - 1) == next_ms);
	}
}

static void read_templates(const char *text)
{
	struct node node = { .id = 2, .name = "n1", .description = { .os = "linux", .arch = "x86_64" } };
	label_array labels = { &(struct label){ "a", "{{.Task.ID}}" }, 1 };
	AUTO_FREE char *expanded = xstrdup(text);
	if (template_check(text, &(struct error){ 0 }) == 0)
		template_expand(&expanded, &(struct template_context){ 1, "web", &labels, &node, 3, 4 });
	assert(strstr(text, "{{") || text_equal(expanded, text));
	free(log_tag_expand(text, &(struct log_tag_values){ "web.1", "3", "app" }));
}

static void read_names(const char *text)
{
	struct error err;
	uint64_t amount;
	grant_check(text, &err);
	amount_parse(QUOTA_CPUS, text, &amount, &err);
	log_address_parse(text, &(struct log_address){ 0 }, &err);
	if (!image_name_is_valid(text) || image_is_file(text))
		return;
	/* The name goes onto skopeo's command line, and its registry chooses the login. */
	AUTO_FREE char *registry = image_registry(text);
	assert(*text != '-' && *registry && !strchr(registry, '/'));
	assert(!image_named_digest(text) || digest_is_valid(image_named_digest(text)));
}

/* Each line is KEY=VALUE. */
static void read_options(const string_array *lines)
{
	AUTO(labels_clear) label_array options = { 0 };
	ARRAY_EACH(line, lines)
		labels_set_text(&options, *line);
	ARRAY_EACH(option, &options)
		logging_option_check(LOG_DRIVER_SYSLOG, option->key, option->value, &(struct error){ 0 });
	AUTO(flaw_clear) struct flaw flaw = { 0 };
	struct storage *storage = NULL;
	if (storage_from_options(&options, &storage, &flaw) == 0 && storage) {
		AUTO(mount_call_clear) struct mount_call call = { 0 };
		storage_mount_call(storage, &call);
	}
	schema_free(&storage_schema, storage);
}

static void read_env_file(struct bytes input)
{
	AUTO_FREE char *path = fuzz_write_file("env", input);
	AUTO(stack_clear) struct stack stack = { .folder = xstrdup(fuzz_directory()) };
	json_auto_t *values = json_object();
	struct error err = { "" };
	int r = env_file_read(&stack, path, input.size % 4 == 0, NULL, values, &err);
	assert(r == 0 || *err.message);
}

/* On a stream, a newline within a message would let a task forge the next one. */
static void read_log(struct bytes lines)
{
	AUTO(log_joiner_clear) struct log_joiner joiner = { 0 };
	while (lines.size > 0 && memchr(lines.data, '\n', lines.size)) {
		struct log_line line;
		size_t size = log_line_parse(lines, &line);
		lines = (struct bytes){ lines.data + size, lines.size - size };
		struct log_origin origin = { size % 2 ? LOG_DRIVER_SYSLOG : LOG_DRIVER_JOURNALD, (int)(size % 3),
					     .service = "web", .node = "n1" };
		AUTO_BUFFER struct buffer message = { 0 };
		if (log_joiner_add(&joiner, &line, LOG_PIECE_SIZE))
			log_format(&origin, &line, &message);
		assert(origin.driver != LOG_DRIVER_SYSLOG || message.size == 0 ||
		       !memchr(message.data, '\n', message.size));
	}
}

void fuzz_one(struct bytes input)
{
	read_env_file(input);
	read_log(input);
	AUTO_FREE char *text = fuzz_text(input);
	AUTO(string_array_clear) string_array lines = { 0 };
	text_mend_utf8(text); /* as all text in a message is */
	text_split(text, "\n", &lines);
	read_templates(text);
	read_names(text);
	read_options(&lines);
	if (lines.count > 0)
		read_schedule(&lines);
}

void fuzz_begin(void)
{
	static const char *const seeds[] = {
		"30 2 * * *\nEurope/Berlin",
		"*/15 0-6/2 1,29 feb-Dec mon-7\nAustralia/Lord_Howe",
		"@every 1h30m",
		"@weekly",
		"a{{.Service.Name}}{{ .Task.Slot }}{{index .Service.Labels \"a\"}}",
		"{{.Service.Labels.a}}{{\"{{\"}}{{.Node.Platform.OS}}",
		"{{.Name}}/{{.ImageName}}",
		"host:5000/a/b:1@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
		"secret:team-*",
		"tcp://[::1]:514",
		"type=nfs\ndevice=:/export\no=addr=server,ro,vers=4.1",
		"type=cifs\ndevice=//server/share\no=username=a,password=b,,c",
		"type=tmpfs\ndevice=tmpfs\no=size=1m,mode=0700",
		"syslog-address=unix:///dev/log\nsyslog-facility=local0\ntag={{.ID}}",
		"# a\nexport A=1 # b\nB=\"x\\n${A:-${C+d}}\\$\"\r\nC: 'y\nz'\nD\n",
		"1700000000000000000 o text\n1700000000000000001 e \xc3\xa9\n",
	};
	fuzz_directory(); /* while TMPDIR is still set */
	for (size_t i = 0; i < COUNT_OF(seeds); i++)
		fuzz_seed_text(seeds[i]);
	fuzz_seed((struct bytes){ (uint8_t *)"\xff\xfe"
					     "A\0=\0\xe9\0",
				  8 });
}
