#include "tests/fuzz/fuzz.h"

#include "proto/base/files.h"
#include "proto/base/log.h"
#include "tests/unit/world.h"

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

void fuzz_populate_world(void)
{
	world_setup(NULL);
	add_node("n1", "zone=a");
	add_node("n2", "zone=b");
	deploy("web: {ports: ['80:80'], deploy: {replicas: 3, placement: {constraints: [node.labels.zone!=c]}}},"
	       "fast: {x-paddock: {cpus: {exclusive: 2}, numa: single, spread: [zone], avoid: [web], priority: 1}},"
	       "each: {deploy: {mode: global, resources: {reservations: {memory: 1M}}}}");
	end_task(task_in("web", 1), TASK_FAILED);
}
