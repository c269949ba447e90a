/* Versions of secrets and configs, and the services that follow them. */
#include "proto/base/text.h"
#include "store/state/documents.h"
#include "tests/unit/world.h"

static void pass_seconds(unsigned seconds)
{
	for (unsigned i = 0; i < seconds; i++)
		pass_ms(1000);
}

/* The state machine takes size and digest on trust, as the API has set them. */
static int put_sized(const char *name, const char *content, uint32_t size)
{
	struct bytes bytes = { (uint8_t *)content, strlen(content) };
	struct document secret = {
		.kind = DOCUMENT_SECRET, .name = (char *)name, .size = size, .content = bytes, .digest = bytes
	};
	bool exists = state_document_named(&world.state, DOCUMENT_SECRET, name);
	int r = run(OP_SERVICES_PUT,
		    &(struct services_put){ "", .documents = { &secret, 1 }, .replaces_documents = exists });
	pass_seconds(10);
	return r;
}

static void put_secret(const char *name, const char *content)
{
	assert_int_equal(put_sized(name, content, (uint32_t)strlen(content)), 0);
}

static int remove_secret(const char *name)
{
	return run(OP_DOCUMENTS_REMOVE, &(struct document_request){ DOCUMENT_SECRET, { (char **)&name, 1 } });
}

static const struct service_version *current(void)
{
	return service_current(&service_named("a")->service);
}

/* As `service update` does: the current spec, edited. */
static int edit(void (*change)(struct service_definition *service))
{
	const struct service *service = &service_named("a")->service;
	SCOPED(services_put, put);
	put.is_update = true;
	schema_copy(&service_definition_schema, ARRAY_ADD(&put.services),
		    &(struct service_definition){ .name = service->name,
						  .mode = service->mode,
						  .replicas = service->replicas,
						  .spec = current()->spec });
	change(put.services.items);
	int r = run(OP_SERVICES_PUT, &put);
	pass_seconds(10);
	return r;
}

static void add_replica(struct service_definition *service)
{
	service->replicas++;
}

static void force(struct service_definition *service)
{
	service->forced = true;
}

static void drop_last_secret(struct service_definition *service)
{
	schema_clear(&document_use_schema, &service->spec.documents.items[--service->spec.documents.count]);
}

/* `secrets` is "NAME,...", each of which begins with the content "1". */
static void create_user_of(enum service_mode mode, const char *secrets)
{
	add_node("n1", "");
	deploy("pattern: {deploy: {replicas: 0}}");
	SCOPED(services_put, put);
	put.stack = xstrdup("");
	struct service_definition *service = ARRAY_ADD(&put.services);
	schema_copy(&service_definition_schema, service,
		    &(struct service_definition){ .name = "s_a",
						  .mode = mode,
						  .replicas = 1,
						  .spec = service_profile(service_named("pattern"))->spec });
	AUTO(string_array_clear) string_array names = { 0 };
	text_split(secrets, ",", &names);
	ARRAY_EACH(name, &names) {
		put_secret(*name, "1");
		*ARRAY_ADD(&service->spec.documents) =
			(struct document_use){ .kind = DOCUMENT_SECRET,
					       .name = xstrdup(*name),
					       .target = document_target(DOCUMENT_SECRET, *name),
					       .mode = 0400 };
	}
	assert_int_equal(run(OP_SERVICES_PUT, &put), 0);
	pass_seconds(10);
}

/* What the running task was given, a character for each secret. */
static void assert_contents(const char *expected)
{
	AUTO_BUFFER struct buffer seen = { 0 };
	assert_true(task_is_serving(task_in("a", 1)));
	ARRAY_EACH(use, &task_in("a", 1)->profile->spec.documents) {
		const struct document *document = must_have(state_document(&world.state, use->id));
		buffer_add(&seen, document->content.data, document->content.size);
	}
	assert_string_equal(buffer_text(&seen), expected);
}

static void roll_back(void)
{
	assert_int_equal(run(OP_SERVICE_ROLLBACK, &(struct service_rollback){ "s_a" }), 0);
	pass_seconds(10);
}

static void only_new_content_is_a_new_version_and_rolls_its_users(void **state)
{
	create_user_of(MODE_REPLICATED, "p");
	put_secret("p", "1");
	assert_int_equal(current()->number, 1);
	put_secret("p", "2");
	assert_int_equal(current()->number, 2);
	assert_int_equal(state_document_named(&world.state, DOCUMENT_SECRET, "p")->version, 2);
	assert_contents("2");
}

static void old_content_is_kept_only_while_a_version_uses_it(void **state)
{
	create_user_of(MODE_REPLICATED, "p");
	put_secret("p", "2");
	put_secret("unused", "1");
	put_secret("unused", "2");
	change_leader();
	assert_int_equal(objects_count(&world.state.documents), 3);
	assert_int_equal(remove_secret("p"), -EEXIST);
	run(OP_SERVICES_REMOVE, &(struct removal){ { &(char *){ "s_a" }, 1 } });
	settle();
	assert_int_equal(objects_count(&world.state.documents), 2);
	assert_int_equal(remove_secret("p"), 0);
	assert_int_equal(objects_count(&world.state.documents), 1);
}

static void content_that_was_rolled_away_from_returns_only_when_asked_for(void **state)
{
	create_user_of(MODE_REPLICATED, "p,q");
	put_secret("p", "2");
	roll_back();
	assert_contents("11");
	assert_int_equal(edit(add_replica), 0);
	assert_contents("11");
	put_secret("q", "3");
	assert_contents("13");
	put_secret("p", "2");
	assert_contents("23");
}

static void a_service_rolled_back_to_a_removed_secret_can_be_edited(void **state)
{
	create_user_of(MODE_REPLICATED, "p");
	assert_int_equal(edit(drop_last_secret), 0);
	assert_int_equal(remove_secret("p"), 0);
	roll_back();
	assert_int_equal(edit(force), 0);
	assert_contents("1");
}

static void a_job_takes_new_content_when_it_is_run_again(void **state)
{
	create_user_of(MODE_REPLICATED_JOB, "p");
	put_secret("p", "2");
	assert_int_equal(edit(add_replica), 0);
	assert_int_equal(current()->number, 1);
	assert_int_equal(edit(force), 0);
	assert_contents("2");
}

static void new_content_cannot_take_a_service_past_its_limit(void **state)
{
	create_user_of(MODE_REPLICATED, "a,b,c,d,e,f,g,h,i");
	for (char name[] = "a"; name[0] < 'i'; name[0]++)
		assert_int_equal(put_sized(name, "2", LARGEST_DOCUMENT), 0);
	assert_int_equal(put_sized("i", "2", LARGEST_DOCUMENT), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(only_new_content_is_a_new_version_and_rolls_its_users),
		WORLD_TEST(old_content_is_kept_only_while_a_version_uses_it),
		WORLD_TEST(content_that_was_rolled_away_from_returns_only_when_asked_for),
		WORLD_TEST(a_service_rolled_back_to_a_removed_secret_can_be_edited),
		WORLD_TEST(a_job_takes_new_content_when_it_is_run_again),
		WORLD_TEST(new_content_cannot_take_a_service_past_its_limit),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
