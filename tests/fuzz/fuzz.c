#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <unistd.h>

#include "manager/api/api.h"
#include "proto/base/files.h"
#include "proto/base/log.h"
#include "proto/base/text.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	log_silence();
	fuzz_begin();
	clearenv(); /* stack files read it, and a finding should replay anywhere */
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_one((struct bytes){ (uint8_t *)data, size });
	return 0;
}

void fuzz_seed(struct bytes input)
{
	static unsigned count;
	const char *corpus = getenv("FUZZ_CORPUS");
	assert(input.size <= LONGEST_INPUT);
	if (!corpus)
		return;
	AUTO_FREE char *path = xasprintf("%s/seed-%u", corpus, count++);
	struct error err;
	if (file_replace(path, input, &err) < 0)
		log_fatal("%s", err.message);
}

void fuzz_seed_text(const char *text)
{
	fuzz_seed((struct bytes){ (uint8_t *)text, strlen(text) });
}

void fuzz_seed_json(const char *text)
{
	AUTO_FREE char *json = xstrdup(text);
	for (char *at = json; (at = strchr(at, '\''));)
		*at = '"';
	fuzz_seed_text(json);
}

char *fuzz_text(struct bytes input)
{
	return xstrndup(input.size > 0 ? (const char *)input.data : "", input.size);
}

void fuzz_check_round_trip(const struct schema *schema, const void *object)
{
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(schema, object, &packed);
	void *again = xcalloc(1, schema->size);
	struct error err;
	int r = schema_unpack(schema, buffer_view(&packed), again, &err);
	assert(r == 0 && schema_equal(schema, object, again));
	schema_free(schema, again);
}

static int check_report(const void *request, struct error *err)
{
	const struct node_report *report = request;
	return report->description ? node_description_check(report->description, err) : 0;
}

static int check_node(const void *node, struct error *err)
{
	return node_description_check(&((const struct node *)node)->description, err);
}

int fuzz_check_request(const struct schema *schema, const void *request)
{
	static const struct {
		const struct schema *schema;
		request_check *check;
	} checks[] = {
		{ &services_put_schema, check_services_put },
		{ &services_scale_schema, check_services_scale },
		{ &node_update_schema, check_node_update },
		{ &cluster_settings_schema, check_cluster_update },
		{ &context_request_schema, check_context_create },
		{ &document_relabel_schema, check_document_relabel },
		{ &team_put_schema, check_team_put },
		{ &node_report_schema, check_report },
		{ &node_schema, check_node },
	};
	for (size_t i = 0; i < COUNT_OF(checks); i++)
		if (checks[i].schema == schema)
			return checks[i].check(request, &(struct error){ 0 });
	return 0;
}

static char *directory;

static void remove_directory(void)
{
	directory_remove(directory);
}

const char *fuzz_directory(void)
{
	if (!directory) {
		directory = must_have(mkdtemp(xasprintf("%s/paddock-fuzz-XXXXXX", text_or(getenv("TMPDIR"), "/tmp"))));
		atexit(remove_directory);
	}
	return directory;
}

char *fuzz_write_file(const char *name, struct bytes content)
{
	char *path = xasprintf("%s/%s", fuzz_directory(), name);
	unlink(path); /* ext4 writes a file out to the disk if it was truncated */
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int r = file_write_all(fd, content.data, content.size);
	assert(fd >= 0 && r == 0);
	return path;
}
