/* The header that all objects share, stacks as records, the two sets of labels, and the migration to them. */
#include "proto/base/id.h"
#include "store/state/documents.h"
#include "store/state/networks.h"
#include "store/state/snapshot.h"
#include "store/state/volumes.h"
#include "tests/unit/world.h"

static int remove_named(enum op op, const char *name)
{
	return run(op, &(struct removal){ .names = { (char **)&name, 1 } });
}

/* Deploys STACK_web with a secret STACK_key, on the network STACK_net and on `shared` if that is not NULL. */
static void deploy_whole(const char *stack, const char *shared)
{
	AUTO_FREE char *web = xasprintf("%s_web", stack), *key = xasprintf("%s_key", stack),
		       *net = xasprintf("%s_net", stack);
	struct document secret = { .name = key };
	struct network network = { .name = net };
	struct document_use use = { .name = key, .target = "/key" };
	struct attachment attachments[] = { { net }, { (char *)shared } };
	struct networking networking = { .attachments = { attachments, shared ? 2 : 1 } };
	struct service_definition service = { .name = web,
					      .spec = { .documents = { &use, 1 }, .networking = &networking } };
	struct services_put put = { .stack = (char *)stack,
				    .services = { &service, 1 },
				    .documents = { &secret, 1 },
				    .networks = { &network, 1 } };
	assert_int_equal(run(OP_SERVICES_PUT, &put), 0);
}

static void a_stack_outlasts_its_last_service(void **unused)
{
	deploy_whole("s", NULL);
	assert_int_equal(remove_named(OP_SERVICES_REMOVE, "s_web"), 0);
	assert_int_equal(remove_named(OP_STACKS_REMOVE, "s"), 0);
	assert_int_equal(objects_count(&world.state.documents) + objects_count(&world.state.networks), 0);
	assert_int_equal(remove_named(OP_STACKS_REMOVE, "s"), -ENOENT);
}

static void a_stack_from_before_the_rise_is_found_after_it(void **unused)
{
	world.state.cluster.version = CLUSTER_1_0;
	uint64_t deployed_ms = world.now_ms;
	deploy_whole("s", NULL);
	remove_named(OP_SERVICES_REMOVE, "s_web");
	assert_int_equal(remove_named(OP_STACKS_REMOVE, "s"), -ENOENT); /* as a manager of 1.0.0 answers */
	world.now_ms += 1000;
	run(OP_VERSION_RAISE, &(struct version_raise){ CLUSTER_1_1 });
	assert_int_equal(state_stack_named(&world.state, "s")->created_ms, deployed_ms);
	assert_int_equal(remove_named(OP_STACKS_REMOVE, "s"), 0);
	assert_int_equal(objects_count(&world.state.documents) + objects_count(&world.state.networks), 0);
}

static void what_another_stack_used_goes_with_a_second_removal(void **unused)
{
	deploy_whole("a", NULL);
	deploy_whole("b", "a_net");
	remove_named(OP_STACKS_REMOVE, "a");
	assert_true(state_stack_named(&world.state, "a")->removed);
	remove_named(OP_STACKS_REMOVE, "b");
	assert_int_equal(remove_named(OP_STACKS_REMOVE, "a"), 0);
	assert_int_equal(objects_count(&world.state.stacks) + objects_count(&world.state.networks), 0);
}

static void a_header_says_when_its_object_last_changed(void **unused)
{
	add_node("n", "");
	deploy_whole("s", NULL);
	uint64_t created_ms = world.now_ms, index = world.state.index;
	const struct object *changed[] = { &service_named("web")->service.header,
					   &state_stack_named(&world.state, "s")->header,
					   &node_named("n")->node.header };
	const struct object *same[] = { &state_network_named(&world.state, "s_net")->header,
					&state_document_named(&world.state, DOCUMENT_SECRET, "s_key")->header };
	world.now_ms += 1000;
	deploy_whole("s", NULL);
	assert_int_equal(changed[0]->index, index);
	assert_int_equal(changed[1]->index, index);
	scale("web", 2);
	set_availability("n", AVAILABILITY_PAUSE);
	for (size_t i = 0; i < COUNT_OF(changed); i++)
		assert_true(changed[i]->created_ms == created_ms && changed[i]->updated_ms == world.now_ms &&
			    changed[i]->index > index);
	for (size_t i = 0; i < COUNT_OF(same); i++)
		assert_true(same[i]->created_ms == created_ms && same[i]->updated_ms == created_ms &&
			    same[i]->index == index);
}

static void parse_labels(const char *text, label_array *ret)
{
	AUTO(string_array_clear) string_array pairs = { 0 };
	text_split(text, " ", &pairs);
	ARRAY_EACH(pair, &pairs)
		labels_set_text(ret, *pair);
}

/* With `container` NULL, it is a client that knows only the merged labels. */
static void put_labels(int mode, const char *service, const char *container)
{
	SCOPED(services_put, put);
	put.stack = xstrdup("s");
	struct service_definition *definition = ARRAY_ADD(&put.services);
	*definition = (struct service_definition){ .name = xstrdup("s_web"), .mode = mode };
	parse_labels(text_or(container, ""), &definition->spec.labels);
	parse_labels(service, &definition->spec.labels);
	if (container) {
		definition->label_sets = NEW(struct label_sets);
		parse_labels(service, &definition->label_sets->service);
		parse_labels(container, &definition->label_sets->container);
	}
	assert_int_equal(run(OP_SERVICES_PUT, &put), 0);
}

static void assert_labels(const char *service, const char *container)
{
	const struct service *web = &service_named("web")->service;
	SCOPED(label_sets, expected);
	parse_labels(service, &expected.service);
	parse_labels(container, &expected.container);
	const struct label_sets *sets = service_current(web)->label_sets;
	struct label_sets found = { web->labels, sets ? sets->container : (label_array){ 0 } };
	assert_true(schema_equal(&label_sets_schema, &found, &expected));
}

static void an_older_clients_edit_keeps_the_labels_apart(void **unused)
{
	put_labels(MODE_REPLICATED, "both=service own=1", "both=container inner=1 gone=1");
	assert_string_equal(labels_get(&service_profile(service_named("web"))->labels, "inner"), "1");
	put_labels(MODE_REPLICATED, "both=edited own=1 inner=2 added=1", NULL);
	assert_labels("both=edited own=1 added=1", "both=container inner=2");
	run(OP_SERVICE_ROLLBACK, &(struct service_rollback){ "s_web", 1 });
	assert_labels("both=service own=1", "both=container inner=1 gone=1");
}

static void telling_labels_apart_makes_no_new_version(void **unused)
{
	world.state.cluster.version = CLUSTER_1_0;
	put_labels(MODE_REPLICATED_JOB, "own=1", "inner=1");
	run(OP_VERSION_RAISE, &(struct version_raise){ CLUSTER_1_1 });
	assert_labels("own=1 inner=1", "");
	put_labels(MODE_REPLICATED_JOB, "own=1", "inner=1");
	assert_int_equal(world.outcome.changes.items[0].action, ACTION_UNCHANGED);
	assert_labels("own=1", "inner=1");
	put_labels(MODE_REPLICATED_JOB, "inner=1", "own=1");
	assert_int_equal(world.outcome.changes.items[0].action, ACTION_UPDATED);
	assert_labels("inner=1", "own=1");
	assert_int_equal(service_current(&service_named("web")->service)->number, 1);
}

static void offer_containers(struct node_description *machine)
{
	machine->runs_containers = true;
}

static int change_volume(enum volume_action action)
{
	return run(OP_VOLUME_UPDATE, &(struct volume_request){ (int)action, "data", "n" });
}

static void no_task_is_bound_to_a_volume_that_is_being_erased(void **unused)
{
	add_node("n", "");
	redescribe_node("n", offer_containers);
	assert_int_equal(change_volume(VOLUME_CREATE), 0);
	assert_int_equal(change_volume(VOLUME_BEGIN_ERASE), 0);
	/* A second removal that gives up leaves the first one's mark. */
	assert_int_equal(change_volume(VOLUME_BEGIN_ERASE), 0);
	assert_int_equal(change_volume(VOLUME_CANCEL_ERASE), 0);
	struct container_mount mount = { .type = MOUNT_VOLUME, .source = "data", .target = "/data" };
	struct container container = { .image = "db", .mounts = { &mount, 1 } };
	struct service_definition db = { .name = "s_db",
					 .replicas = 1,
					 .spec = { .runtime = RUNTIME_CONTAINER, .container = &container } };
	run(OP_SERVICES_PUT, &(struct services_put){ .stack = "s", .services = { &db, 1 } });
	run(OP_PLAN, &(struct plan){ .new_tasks = { &(struct task){ .service = service_named("db")->service.id,
								    .version = 1,
								    .slot = 1 },
						    1 } });
	/* A plan that overlooks the erasure, as none should. */
	struct binding binding = { task_in("db", 1)->task.id, node_named("n")->node.id };
	run(OP_PLAN, &(struct plan){ .bindings = { &binding, 1 }, .generation = world.state.generation });
	assert_int_equal(task_in("db", 1)->task.state, TASK_PENDING);
	assert_int_equal(change_volume(VOLUME_FORGET), 0);
	assert_int_equal(world.state.erasing_volumes, 0);
	settle();
	assert_int_equal(task_in("db", 1)->task.state, TASK_RUNNING);
	assert_int_equal(change_volume(VOLUME_BEGIN_ERASE), -EEXIST);
	assert_contains(world.outcome.message, "in use by s_db.1");
}

static size_t count_owned(const char *stack)
{
	size_t count = 0;
	TABLE_EACH(service, world.state.services)
		count += !service->service.removed && text_equal(service->service.stack, stack);
	OBJECTS_EACH(document, document, &world.state.documents)
		count += !document->removed && text_equal(document->stack, stack);
	OBJECTS_EACH(network, network, &world.state.networks)
		count += !network->removed && text_equal(network->stack, stack);
	return count;
}

static void change_at_random(uint64_t seed)
{
	static const char *const stacks[] = { "a", "b", "c" };
	const char *stack = stacks[id_next(&seed) % COUNT_OF(stacks)];
	AUTO_FREE char *web = xasprintf("%s_web", stack), *key = xasprintf("%s_key", stack),
		       *net = xasprintf("%s_net", stack);
	const struct network *shared = state_network_named(&world.state, "a_net");
	switch (id_next(&seed) % 7) {
	case 0:
		remove_named(OP_SERVICES_REMOVE, web);
		break;
	case 1:
		remove_named(OP_STACKS_REMOVE, stack);
		break;
	case 2:
		remove_named(OP_NETWORKS_REMOVE, net);
		break;
	case 3:
		run(OP_DOCUMENTS_REMOVE, &(struct document_request){ DOCUMENT_SECRET, { &key, 1 } });
		break;
	case 4:
		run(OP_SERVICES_PUT, &(struct services_put){ .stack = (char *)stack, .prune = true });
		break;
	default:
		deploy_whole(stack, shared && *stack != 'a' ? "a_net" : NULL);
	}
	for (size_t i = 0; i < COUNT_OF(stacks); i++)
		assert_int_equal(state_stack_named(&world.state, stacks[i]) != NULL, count_owned(stacks[i]) > 0);
}

static void stacks_follow_what_they_own_and_snapshots_lose_no_index(void **unused)
{
	AUTO_BUFFER struct buffer unbroken = { 0 }, restored = { 0 };
	for (uint64_t step = 1; step <= 2000; step++)
		change_at_random(step);
	state_save(&world.state, &unbroken);
	world_teardown(NULL);
	world_setup(NULL);
	for (uint64_t step = 1; step <= 2000; step++) {
		change_at_random(step);
		if (step % 50 == 0)
			change_leader();
	}
	state_save(&world.state, &restored);
	assert_true(bytes_equal(buffer_view(&unbroken), buffer_view(&restored)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_stack_outlasts_its_last_service),
		WORLD_TEST(a_stack_from_before_the_rise_is_found_after_it),
		WORLD_TEST(what_another_stack_used_goes_with_a_second_removal),
		WORLD_TEST(a_header_says_when_its_object_last_changed),
		WORLD_TEST(an_older_clients_edit_keeps_the_labels_apart),
		WORLD_TEST(telling_labels_apart_makes_no_new_version),
		WORLD_TEST(no_task_is_bound_to_a_volume_that_is_being_erased),
		WORLD_TEST(stacks_follow_what_they_own_and_snapshots_lose_no_index),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
