/* Virtual IPs in the log, and what agents are told of services. */
#include "manager/dispatcher/endpoints.h"
#include "manager/views/endpoint_warnings.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/stack/stack.h"
#include "store/state/networks.h"
#include "store/state/service_leases.h"
#include "tests/unit/world.h"

#define SMALL_NETWORK "networks: {default: {ipam: {config: [{subnet: 10.1.0.0/29}]}}}"

static void offer_networks(struct node_description *machine)
{
	machine->does_networks = machine->runs_containers = true;
	text_replace(&machine->address, "192.0.2.1");
}

static void set_defaults(enum defaults defaults)
{
	assert_int_equal(run(OP_CLUSTER_UPDATE, &(struct cluster_settings){ .defaults = defaults }), 0);
}

static void begin(enum defaults defaults)
{
	add_node("a", "");
	redescribe_node("a", offer_networks);
	set_defaults(defaults);
}

static void read_stack(const char *text, struct services_put *ret)
{
	struct error err;
	AUTO(stack_clear) struct stack stack = { .name = xstrdup("s") };
	assert_int_equal(stack_add(&stack, "file", (struct bytes){ (uint8_t *)text, strlen(text) }, &err), 0);
	assert_int_equal(stack_to_services(&stack, "s", ret, &err), 0);
}

/* Deploys without settling, so that the outcome is still the deploy's. */
static void submit(const char *text)
{
	SCOPED(services_put, request);
	read_stack(text, &request);
	assert_int_equal(run(OP_SERVICES_PUT, &request), 0);
}

static void put(const char *text)
{
	submit(text);
	settle();
}

static uint32_t vip_of(const char *service, const char *network)
{
	return service_virtual_ip(&service_named(service)->service, state_network_named(&world.state, network)->id);
}

static uint32_t addresses_on(const char *network)
{
	return leases_count(&world.state.leases, state_network_named(&world.state, network)->id);
}

static void a_virtual_ip_lasts_as_long_as_its_service(void **unused)
{
	begin(DEFAULTS_1_1);
	submit("services: {web: {image: box}, plain: {image: box, deploy: {endpoint_mode: dnsrr, replicas: 0}}}");
	uint32_t address = vip_of("web", "s_default");
	assert_string_equal(ipv4_text(address).text, "10.192.0.2");
	assert_int_equal(addresses_on("s_default"), 1);
	settle();
	put("services: {web: {image: other}}");
	pass_ms(60000);
	assert_int_equal(run(OP_SERVICE_ROLLBACK, &(struct service_rollback){ "s_web", .version = 1 }), 0);
	scale("web", 0);
	change_leader();
	assert_int_equal(vip_of("web", "s_default"), address);
	assert_int_equal(addresses_on("s_default"), 1);
	assert_int_equal(run(OP_SERVICES_REMOVE, &(struct removal){ { &(char *){ "s_web" }, 1 } }), 0);
	assert_int_equal(addresses_on("s_default"), 0);
	assert_int_equal(run(OP_STACKS_REMOVE, &(struct removal){ { &(char *){ "s" }, 1 } }), 0);
	assert_int_equal(objects_count(&world.state.networks), 0);
}

static void it_stays_on_an_old_network_until_the_update_is_over(void **unused)
{
	begin(DEFAULTS_1_1);
	put("{services: {web: {image: box, networks: [old]}}, networks: {old: {}}}");
	uint32_t address = vip_of("web", "s_old");
	const char *moved = "{services: {web: {image: box, networks: [new]}}, networks: {new: {}}}";
	world.agents_start = false;
	put(moved);
	change_leader();
	assert_int_equal(addresses_on("s_old"), 1); /* the old task has ended, and the new one has not started */
	assert_int_not_equal(vip_of("web", "s_new"), 0);
	assert_int_equal(run(OP_SERVICE_ROLLBACK, &(struct service_rollback){ "s_web", .version = 1 }), 0);
	world.agents_start = true;
	settle();
	pass_ms(60000);
	assert_int_equal(vip_of("web", "s_old"), address);
	assert_int_equal(addresses_on("s_new"), 0);
}

static void modes_and_defaults_restart_nothing(void **unused)
{
	begin(DEFAULTS_1_0);
	put("services: {web: {image: box}, vip: {image: box, deploy: {endpoint_mode: vip}},"
	    "rr: {image: box, deploy: {endpoint_mode: dnsrr}}}");
	uint32_t stated = vip_of("vip", "s_default");
	assert_int_equal(addresses_on("s_default"), 4);
	set_defaults(DEFAULTS_1_1);
	assert_int_not_equal(vip_of("web", "s_default"), 0);
	assert_int_equal(vip_of("rr", "s_default"), 0);
	set_defaults(DEFAULTS_1_0);
	assert_int_equal(vip_of("web", "s_default"), 0);
	assert_int_equal(vip_of("vip", "s_default"), stated);

	SCOPED(services_put, of_older_ctl);
	read_stack("services: {vip: {image: box}}", &of_older_ctl);
	of_older_ctl.services.items[0].endpoint_mode = ENDPOINT_UNSTATED;
	assert_int_equal(run(OP_SERVICES_PUT, &of_older_ctl), 0);
	assert_int_equal(vip_of("vip", "s_default"), stated);
	submit("services: {vip: {image: box}}");
	assert_string_equal(world.outcome.changes.items[0].detail, "endpoint mode dnsrr");
	assert_int_equal(vip_of("vip", "s_default"), 0);
	pass_ms(60000);
	assert_int_equal(world.state.tasks.count, 3);
	assert_int_equal(service_current(&service_named("vip")->service)->number, 1);
}

static void replicas_that_fit_keep_their_addresses(void **unused)
{
	begin(DEFAULTS_1_1);
	submit("{services: {web: {image: box, deploy: {replicas: 5}}}, " SMALL_NETWORK "}");
	assert_contains(world.outcome.warnings.items[0], "s_web has no virtual IP on s_default");
	settle();
	assert_layout("web", "5");
	scale("web", 4);
	submit("{services: {web: {image: box}}, " SMALL_NETWORK "}");
	assert_int_equal(world.outcome.warnings.count, 0);
	assert_int_not_equal(vip_of("web", "s_default"), 0);
	scale("web", 5);
	assert_waits("web", 5, "no free address");
	set_defaults(DEFAULTS_1_0);
	settle();
	assert_layout("web", "5");
}

static void the_first_cluster_version_warns_and_allots_nothing(void **unused)
{
	world.state.cluster.version = CLUSTER_1_0;
	begin(DEFAULTS_UNSTATED);
	const char *file = "services: {web: {image: box, deploy: {endpoint_mode: vip}}}";
	SCOPED(services_put, request);
	read_stack(file, &request);
	assert_int_equal(command_needs(OP_SERVICES_PUT, &request).reader.version, CLUSTER_1_0);
	AUTO(string_array_clear) string_array warnings = { 0 };
	endpoint_warnings_add(&world.state, &request, &warnings);
	assert_contains(warnings.items[0], "s_web gets no virtual IP yet");
	put(file);
	assert_int_equal(addresses_on("s_default"), 1);
	assert_int_equal(run(OP_VERSION_RAISE, &(struct version_raise){ CLUSTER_1_1 }), 0);
	put(file);
	assert_int_not_equal(vip_of("web", "s_default"), 0);
	assert_int_equal(records_of("web"), 1);
}

static struct endpoint_feed feed;

static void on_lease_changed(void *data, uint64_t network, uint64_t key)
{
	endpoint_feed_note(&feed, network, key);
}

static void news_free(struct network_news **news)
{
	schema_free(&network_news_schema, *news);
}

static struct network_news *next_news(void)
{
	struct network_news *news = NULL;
	assert_false(endpoint_feed_next(&feed, &world.state, node_named("a"), &news));
	return news;
}

static const struct endpoint *find(const struct network_news *news, const char *service, bool is_virtual)
{
	ARRAY_EACH(endpoint, &news->endpoints)
		if (endpoint->is_virtual == is_virtual && endpoint->names.count > 0 &&
		    text_equal(endpoint->names.items[0], service))
			return endpoint;
	return NULL;
}

static void agents_hear_of_every_service_and_of_tasks_names(void **unused)
{
	begin(DEFAULTS_1_0);
	world.state.observer.lease_changed = on_lease_changed;
	put("services: {web: {image: box, hostname: 'w-{{.Task.Slot}}'}, db: {image: box, deploy: {replicas: 0}}}");
	AUTO(news_free) struct network_news *first = next_news();
	const struct endpoint *db = find(first, "s_db", true), *task = find(first, "s_web", false);
	assert_true(db->key > UINT32_MAX && db->key != find(first, "s_web", true)->key);
	assert_string_equal(db->names.items[1], "db");
	assert_string_equal(db->stack, "s");
	assert_string_equal(db->network_name, "s_default");
	AUTO_FREE char *name = xasprintf("s_web.1.%s", id_text(task->task).text);
	assert_string_equal(task->task_names.items[0], name);
	assert_string_equal(task->task_names.items[1], id_text(task->task).text);
	assert_string_equal(task->task_names.items[2], "w-1");
	assert_int_equal(task->virtual_ip, 0);
	assert_null(next_news());

	set_defaults(DEFAULTS_1_1);
	AUTO(news_free) struct network_news *second = next_news();
	assert_true(id_array_has(&second->gone, db->key));
	assert_int_equal(find(second, "s_web", true)->key, vip_of("web", "s_default"));
	assert_int_equal(find(second, "s_web", false)->virtual_ip, vip_of("web", "s_default"));

	feed.has_begun = false;
	feed.is_for_1_0 = true;
	AUTO(news_free) struct network_news *for_older = next_news();
	assert_non_null(find(for_older, "s_web", false));
	assert_null(find(for_older, "s_web", true));
	endpoint_feed_clear(&feed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_virtual_ip_lasts_as_long_as_its_service),
		WORLD_TEST(it_stays_on_an_old_network_until_the_update_is_over),
		WORLD_TEST(modes_and_defaults_restart_nothing),
		WORLD_TEST(replicas_that_fit_keep_their_addresses),
		WORLD_TEST(the_first_cluster_version_warns_and_allots_nothing),
		WORLD_TEST(agents_hear_of_every_service_and_of_tasks_names),
	};
	return cmocka_run_group_tests_name("virtual IPs", tests, NULL, NULL);
}
