#include "proto/base/files.h"
#include "proto/base/units.h"
#include "proto/stack/convert.h"
#include "tests/check.h"

#define PREFERRED "preferredDuringSchedulingIgnoredDuringExecution"
#define HEAD "services:\n  web:\n    runtime: process\n    command: serve\n"

static int add(struct stack *stack, const char *text, struct error *err)
{
	return stack_add(stack, "f.yml", (struct bytes){ (uint8_t *)text, strlen(text) }, err);
}

static int read_services(const char *text, struct services_put *ret, struct error *err)
{
	AUTO(stack_clear) struct stack stack = { 0 };
	return add(&stack, text, err) < 0 ? -EINVAL : stack_to_services(&stack, "shop", ret, err);
}

static void assert_web_has(const struct stack *stack, const char *key, const char *expected)
{
	json_t *web = json_object_get(json_object_get(stack->config, "services"), "web");
	AUTO_FREE char *text = json_dumps(json_object_get(web, key), JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
	assert_non_null(text);
	for (char *at = text; *at; at++)
		*at = (char)(*at == '"' ? '\'' : *at);
	assert_string_equal(text, expected);
}

static void assert_long_form(const char *key, const char *given, const char *expected)
{
	AUTO(stack_clear) struct stack stack = { 0 };
	AUTO_FREE char *text = xasprintf("services:\n  web:\n    %s: %s\n", key, given);
	assert_works(add(&stack, text, &err));
	assert_web_has(&stack, key, expected);
}

static void short_forms_become_long(void **state)
{
	assert_long_form("command", "sh -c 'a  b' c\\ d \"\" ;rm", "['sh','-c','a  b','c d','',';rm']");
	assert_long_form("command", "a \"b\\n\\.\" '\\.'", "['a','b\\n.','\\\\.']");
	assert_long_form("volumes", "['x:/a/']", "[{'target':'x:/a','type':'volume','volume':{}}]");
	assert_long_form("environment", "[A=1=2, B=, NOT_SET_ANYWHERE]", "{'A':'1=2','B':'','NOT_SET_ANYWHERE':null}");
	assert_long_form("environment", "{A: yes, B: 1.10, C: '1.10'}", "{'A':'yes','B':'1.1','C':'1.10'}");
	assert_long_form("ports", "[22:22/udp]", "[{'mode':'ingress','protocol':'udp','published':'22','target':22}]");
	assert_long_form("ports", "['[::1]::80']", "[{'host_ip':'::1','mode':'ingress','protocol':'tcp','target':80}]");
	assert_long_form("ports", "[{target: '80', published: 81, mode: host}]",
			 "[{'mode':'host','protocol':'tcp','published':'81','target':80}]");
	assert_long_form("x-paddock",
			 "{nodeSelector: {v: 1.10}, tolerations: [{operator: Exists, effect: NoExecute, "
			 "tolerationSeconds: '0'}]}",
			 "{'nodeSelector':{'v':'1.10'},'tolerations':[{'effect':'NoExecute','operator':'Exists','"
			 "tolerationSeconds':0}]}");
	assert_long_form("stop_grace_period", "1d2h", "'26h0m0s'");
	assert_long_form("stop_grace_period", "90s", "'1m30s'");
	assert_long_form("deploy", "{replicas: '2', resources: {limits: {cpus: '0.5', memory: 1.5G}}}",
			 "{'replicas':2,'resources':{'limits':{'cpus':0.5,'memory':'1610612736'}}}");
	assert_long_form("x-paddock", "{spread: [zone], avoid: [db]}",
			 "{'avoid':[{'by':'node','service':'db','soft':false}],'spread':[{'by':'zone','max_skew':1,'"
			 "soft':false}]}");
}

static void variables_are_interpolated_as_text(void **state)
{
	setenv("FULL", "a: [b", 1);
	setenv("EMPTY", "", 1);
	unsetenv("UNSET");
	assert_long_form("user", "$FULL/${FULL}/$$FULL/$/$2y", "'a: [b/a: [b/$FULL/$/$2y'");
	assert_long_form("user", "${EMPTY:-1}${EMPTY-2}${UNSET-3}${EMPTY:+4}${EMPTY+5}${UNSET:-${UNSET:-6}}", "'1356'");
	assert_long_form("deploy", "\n      replicas: ${UNSET:-4}", "{'replicas':4}");
}

/* A mapping's keys are searched in one way while they are few, and in another after that. */
static void keys_are_told_apart_in_mappings_of_any_size(void **state)
{
	AUTO_BUFFER struct buffer keys = { 0 };
	for (unsigned count = 1; count < 40; count++) {
		buffer_printf(&keys, "      K%u: own\n", count);
		AUTO(stack_clear) struct stack merged = { 0 }, repeated = { 0 };
		AUTO_FREE char *merging = xasprintf(HEAD "    environment:\n%s      <<: [{K%u: a, NEW: a}, {NEW: b}]\n",
						    buffer_text(&keys), count);
		assert_works(add(&merged, merging, &err));
		json_t *environment = json_object_get(
			json_object_get(json_object_get(merged.config, "services"), "web"), "environment");
		AUTO_FREE char *last = xasprintf("K%u", count);
		assert_string_equal(json_string_value(json_object_get(environment, last)), "own");
		assert_string_equal(json_string_value(json_object_get(environment, "NEW")), "a");

		AUTO_FREE char *repeating =
			xasprintf(HEAD "    environment:\n%s      %s: again\n", buffer_text(&keys), last);
		AUTO_FREE char *expected =
			xasprintf("f.yml:%u: the key \"%s\" was given on line %u already", count + 6, last, count + 5);
		struct error err;
		assert_int_equal(add(&repeated, repeating, &err), -EINVAL);
		assert_string_equal(err.message, expected);
	}
}

static void anchors_merge_keys_and_several_files(void **state)
{
	AUTO(stack_clear) struct stack stack = { 0 };
	assert_works(add(&stack,
			 "x-a: &a {A: 1, B: 1}\nx-b: &b {B: 2, C: 2}\n" HEAD
			 "    environment: {A: 0, <<: [*a, *b]}\n    ports: [1]\n",
			 &err));
	assert_works(add(&stack,
			 "{\"services\": {\"web\": {\"command\": [\"new\"], \"environment\": [\"D=3\"], \"ports\": "
			 "[{\"target\": 1, \"mode\": \"host\"}, 2]}}}",
			 &err));
	assert_works(stack_complete(&stack, &err));
	assert_web_has(&stack, "environment", "{'A':'0','B':'1','C':'2','D':'3'}");
	assert_web_has(&stack, "command", "['new']");
	assert_web_has(&stack, "ports",
		       "[{'mode':'host','protocol':'tcp','target':1},{'mode':'ingress','protocol':'tcp','target':2}]");
}

static void a_file_becomes_definitions(void **state)
{
	SCOPED(services_put, put);
	assert_works(read_services("\xef\xbb\xbf" HEAD
				   "    entrypoint: env\r\n    deploy: {resources: {reservations: {cpus: 0.1}}}\r\n"
				   "    x-paddock: {near: [web, other_db]}\r\n",
				   &put, &err));
	const struct service_definition *web = must_have(put.services.items);
	assert_string_equal(web->name, "shop_web");
	assert_true(web->keep_replicas && web->replicas == 1);
	assert_string_equal(web->spec.command.items[1], "serve");
	assert_int_equal(web->spec.reservations.nano_cpus, NANO_PER_CPU / 10);
	assert_int_equal(web->spec.stop_grace_ms, 10000);
	assert_string_equal(web->spec.placement.near.items[0].service, "shop_web");
	assert_string_equal(web->spec.placement.near.items[1].service, "other_db");
}

static void errors_give_file_line_key_and_expectation(void **state)
{
	static const char *const cases[][2] = {
		{ "", "f.yml:1: the file is empty" },
		{ "- a\n", "f.yml:1: expected a mapping, not a list" },
		{ "version: '3'\n", "f.yml:1: services: expected at least one service" },
		{ "servces: {}\n", "f.yml:1: unknown key \"servces\"; did you mean \"services\"?" },
		{ "services: {'a b': {}}\n", "f.yml:1: services: \"a b\" is not a valid service name" },
		{ "services:\n  web:\n    runtime: process\n", "f.yml:2: services.web.command: expected a command" },
		{ "services:\n  web:\n    runtime: proces\n", "f.yml:3: services.web.runtime: expected process" },
		{ "services:\n  web:\n    image: a b\n", "f.yml:3: services.web.image: expected [REGISTRY/]NAME" },
		{ HEAD "    deploy:\n      replcas: 2\n",
		  "f.yml:6: services.web.deploy: unknown key \"replcas\"; did you mean \"replicas\"?" },
		{ HEAD "    replicas: 2\n",
		  "f.yml:5: services.web: unknown key \"replicas\"; did you mean \"deploy.replicas\"?" },
		{ HEAD "    x-padock: {}\n", "did you mean \"x-paddock\"?" },
		{ HEAD "    deploy: {x-paddock: {}}\n", "x-paddock belongs directly under a service" },
		{ HEAD "    deploy: {replicas: -1}\n",
		  "f.yml:5: services.web.deploy.replicas: expected a whole number from 0 to 1000000, not \"-1\"" },
		{ HEAD "    deploy: {mode: global,\n      replicas: 2}\n",
		  "f.yml:6: services.web.deploy.replicas: a global service" },
		{ HEAD "    ports:\n      - 80\n      - 70000:80\n",
		  "f.yml:7: services.web.ports[1]: expected [PUBLISHED:]TARGET" },
		{ HEAD "    ports: ['80:80', '80:81']\n",
		  "f.yml:5: services.web.ports: port 80/tcp is published twice" },
		{ HEAD "    x-paddock: {spread: [{by: zone, max_skew: 0}]}\n",
		  "x-paddock.spread[0].max_skew: expected a whole number from 1" },
		{ HEAD "    x-paddock: {avoid: db}\n", "x-paddock.avoid: expected a list, not \"db\"" },
		{ HEAD "    deploy: {placement: {constraints: [zone=a]}}\n",
		  "constraints[0]: constraint \"zone=a\": expected KEY==VALUE" },
		{ HEAD "    x-paddock:\n      tolerations:\n        - key: a\n        - key: b\n          operator: "
		       "Equals\n",
		  "f.yml:9: services.web.x-paddock.tolerations[1].operator: expected Equal or Exists, not \"Equals\"" },
		{ HEAD "    x-paddock:\n      topologySpreadConstraints:\n        - topologyKey: zone\n          "
		       "maxSkew: 0\n",
		  "f.yml:8: services.web.x-paddock.topologySpreadConstraints[0].maxSkew: expected a whole number from "
		  "1" },
		{ HEAD "    x-paddock:\n      topologySpreadConstraints:\n        - {maxSkew: 1, whenUnsatisfiable: "
		       "DoNotSchedule}\n",
		  "f.yml:7: services.web.x-paddock.topologySpreadConstraints[0].topologyKey: expected the name of a "
		  "node label" },
		{ HEAD "    x-paddock: {affinity: {nodeAffinity: {" PREFERRED ": [{weight: 101}]}}}\n",
		  "[0].weight: expected a weight from 1 to 100, not 101" },
		{ HEAD "    x-paddock: {affinity: {nodeAffinity: {" PREFERRED
		       ": [{weight: 1, preference: {matchExpressions: [{key: a, operator: Gt, values: [x]}]}}]}}}\n",
		  "matchExpressions[0].values: expected one whole number with Gt" },
		{ HEAD "    x-paddock: {affinity: {podAffinity: {" PREFERRED
		       ": [{podAffinityTerm: {namespaces: [a]}}]}}}\n",
		  "podAffinityTerm.namespaces: this field is not supported" },
		{ HEAD "    x-paddock:\n      affinity:\n        podAntiAfinity: {}\n",
		  "f.yml:7: services.web.x-paddock.affinity.podAntiAfinity: unknown key; did you mean "
		  "\"podAntiAffinity\"?" },
		{ HEAD "    deploy: {placement: {preferences: [{spread: zone}]}}\n",
		  "f.yml:5: services.web.deploy.placement.preferences: expected node.labels.NAME" },
		{ HEAD "    platform: amd64\n", "f.yml:5: services.web.platform: expected OS[/ARCH]" },
		{ HEAD "    volumes: [/a:/b]\n", "f.yml:5: services.web.volumes: only a container can have this key" },
		{ HEAD "    volumes:\n      - /a:/a\n      - data:/b\n",
		  "f.yml:7: services.web.volumes[1]: \"data\" is not declared" },
		{ HEAD "    volumes: [':/b']\n", "volumes[0]: expected [SOURCE:]TARGET[:OPTIONS]" },
		{ HEAD "    volumes: [{target: /b}]\n", "volumes[0]: expected the key \"type\"" },
		{ HEAD "    networks: [back]\n", "f.yml:5: services.web.networks.back: \"back\" is not declared" },
		{ HEAD "    secrets: [s]\nsecrets:\n  s:\n", "f.yml:7: secrets.s: expected exactly one of file" },
		{ HEAD "    secrets: [{source: s, mode: 0999}]\n", "mode: expected a file mode" },
		{ HEAD "    depends_on: [db]\n", "f.yml:5: services.web.depends_on.db: there is no service" },
		{ "services: {web: {image: a, volumes: [{type: bind, source: '/{{.Slot}}', target: /a}]}}",
		  "expected a template" },
		{ HEAD "    depends_on: [web]\n", "depend on one another in a circle" },
		{ HEAD "    extends: web\n", "f.yml:5: services.web: services extend one another in a circle" },
		{ HEAD "    extends: db\n", "there is no service \"db\" to extend" },
		{ HEAD "    env_file: a.env\n", "only a stack that was read from a file" },
		{ HEAD "    profiles: [a]\n", "every service is in a profile that is not active" },
		{ HEAD "    healthcheck: {test: [curl]}\n", "healthcheck.test: expected CMD, CMD-SHELL or NONE first" },
		{ HEAD "    healthcheck: {interval: 5}\n", "healthcheck.interval: expected a duration" },
		{ HEAD "    ulimits: {nofile: {soft: 1}}\n", "ulimits.nofile: expected the key \"hard\"" },
		{ HEAD "    ports: ['here:80:80']\n", "ports[0]: expected an IP address" },
		{ HEAD "    ports: ['80-81:80']\n", "cannot be given one of a range" },
		{ HEAD "    deploy: {update_config: {order: first}}\n", "order: expected stop-first or start-first" },
		{ HEAD "    environment: {A: '{{.Task.Slots}}'}\n", "expected a template" },
		{ HEAD "  app: {build: .}\n",
		  "f.yml:5: services.app.build: nothing is built here; push an image first" },
		{ HEAD "    deploy: {restart_policy: {condition: always}}\n",
		  "condition: expected any, on-failure or none" },
		{ HEAD "    command: again\n", "f.yml:5: the key \"command\" was given on line 4 already" },
		{ HEAD "\tuser: a\n", "f.yml:5: a tab is used as indentation" },
		{ HEAD "    user: ${UNSET:?who?}\n",
		  "f.yml:5: services.web.user: the variable UNSET must be set: who?" },
		{ HEAD "    user: ${OPEN\n", "expected a } to close" },
		{ HEAD "    entrypoint: a 'b\n", "services.web.entrypoint: expected a closing '" },
		{ HEAD "    user: \"a\\0\"\n", "f.yml:5: expected text without NUL" },
		{ HEAD "    user: \xe9t\xe9\n", "f.yml:5: invalid trailing UTF-8 octet" },
		{ HEAD "    labels: &self [*self]\n", "there is no anchor &self" },
		{ HEAD "---\nservices: {}\n", "f.yml:6: a second YAML document" },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		SCOPED(services_put, put);
		assert_refused(read_services(cases[i][0], &put, &err), cases[i][1]);
	}
}

static void what_is_ignored_is_named(void **state)
{
	AUTO(stack_clear) struct stack stack = { 0 };
	SCOPED(services_put, put);
	assert_works(add(&stack, HEAD "    container_name: a\n    privileged: false\n    user: $UNSET\n", &err));
	assert_works(stack_to_services(&stack, "shop", &put, &err));
	assert_int_equal(stack.warnings.count, 2);
	assert_contains(stack.warnings.items[0], "f.yml:7: services.web.user: the variable UNSET is not set");
	assert_contains(stack.warnings.items[1], "f.yml:5: services.web.container_name: this key is ignored");
}

static void encryption_of_an_external_network_is_named_as_ignored(void **state)
{
	AUTO(stack_clear) struct stack stack = { 0 };
	SCOPED(services_put, put);
	assert_works(add(&stack,
			 "services: {web: {image: box, networks: [back]}}\n"
			 "networks: {back: {external: true, driver_opts: {encrypted: ''}}}",
			 &err));
	assert_works(stack_to_services(&stack, "shop", &put, &err));
	assert_int_equal(stack.warnings.count, 1);
	assert_contains(stack.warnings.items[0], "networks.back.driver_opts: this key is ignored");
}

static void only_what_is_left_after_merging_is_judged(void **state)
{
	AUTO(stack_clear) struct stack stack = { 0 };
	SCOPED(services_put, put);
	assert_works(
		add(&stack, HEAD "    cap_add: [ALL]\n  debug: {image: a, profiles: [a], privileged: true}\n", &err));
	assert_works(add(&stack, "services: {web: {cap_add: !reset []}}", &err));
	assert_works(stack_to_services(&stack, "shop", &put, &err));
	assert_int_equal(put.services.count, 1);
	assert_int_equal(stack.warnings.count, 0);
}

static void every_spelling_of_docker_sock_is_known(void **state)
{
	static const struct {
		const char *mount;
		bool is_socket;
	} cases[] = {
		{ "'/var/run/docker.sock:/s'", true },
		{ "'/run/docker.sock:/var/run/docker.sock:ro'", true },
		{ "'//var/run/docker.sock/:/s'", true },
		{ "'/run/user/1000/docker.sock:/s'", true },
		{ "{type: bind, source: /var/run/docker.sock, target: /s, read_only: true}", true },
		{ "'/var/run/not-docker.sock:/var/run/docker.sock'", false },
		{ "'/var/run:/s'", false },
		{ "/var/run/docker.sock", false },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO(stack_clear) struct stack stack = { 0 };
		SCOPED(services_put, put);
		AUTO_FREE char *text = xasprintf(
			"services: {web: {image: a, volumes: [%s], x-paddock: {docker_api: admin}}}", cases[i].mount);
		assert_works(add(&stack, text, &err));
		stack_to_services(&stack, "shop", &put, &(struct error){ "" });
		assert_int_equal(stack.warnings.count, 0);
		assert_int_equal(container_has_own_socket(put.services.items[0].spec.container), cases[i].is_socket);
	}
}

/* A row for this mapping, and one for each mapping under a key that we honour. */
static void add_manual_rows(struct buffer *rows, const char *path, const struct key *keys)
{
	buffer_printf(rows, *path ? "| `%s` |" : "| the top level%s |", path);
	for (enum key_use use = KEY_HONOURED; use <= KEY_REFUSED; use++) {
		const char *separator = "";
		for (const struct key *key = keys; key->name; key++) {
			if ((key->use == KEY_BY_DEFAULTS ? KEY_HONOURED : key->use) == use) {
				buffer_printf(rows, "%s `%s`%s", separator, key->name, key->use == use ? "" : "†");
				separator = ",";
			}
		}
		buffer_add_text(rows, " |");
	}
	buffer_add_text(rows, "\n");
	for (const struct key *key = keys; key->name; key++) {
		bool is_in_service = !*path || text_equal(path, "services");
		AUTO_FREE char *below = is_in_service ? xstrdup(key->name) : xasprintf("%s.%s", path, key->name);
		if (key->keys && key->use == KEY_HONOURED && !text_after(key->name, "x-"))
			add_manual_rows(rows, below, key->keys);
	}
}

static void the_manual_lists_every_key_as_the_table_has_it(void **state)
{
	AUTO_BUFFER struct buffer manual = { 0 }, rows = { 0 };
	assert_works(file_read("docs/stack-files.md", MIB, &manual, &err));
	buffer_add_text(&rows, "| Under | Honoured | Ignored | Refused |\n|---|---|---|---|\n");
	add_manual_rows(&rows, "", file_keys());
	buffer_add_text(&rows, "\n");
	if (!strstr(buffer_text(&manual), buffer_text(&rows))) {
		fputs(buffer_text(&rows), stderr);
		fail_msg("docs/stack-files.md should have the table above");
	}
}

static void bombs_are_refused(void **state)
{
	AUTO_BUFFER struct buffer text = { 0 };
	SCOPED(services_put, put);
	buffer_add_text(&text, "x-0: &a0 [lol]\n");
	for (int i = 1; i < 40; i++)
		buffer_printf(&text, "x-%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
	assert_refused(read_services(buffer_text(&text), &put, &err), "aliases expand to more than");
	buffer_truncate(&text, 0);
	for (int i = 0; i < 20000; i++)
		buffer_add_text(&text, "[");
	assert_refused(read_services(buffer_text(&text), &put, &err), "nested more than");
	AUTO_FREE char *long_key = xasprintf("networks: {? %02000d : {}}", 0);
	assert_refused(read_services(long_key, &put, &err), "expected a key of at most");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(short_forms_become_long),
		cmocka_unit_test(variables_are_interpolated_as_text),
		cmocka_unit_test(keys_are_told_apart_in_mappings_of_any_size),
		cmocka_unit_test(anchors_merge_keys_and_several_files),
		cmocka_unit_test(a_file_becomes_definitions),
		cmocka_unit_test(errors_give_file_line_key_and_expectation),
		cmocka_unit_test(what_is_ignored_is_named),
		cmocka_unit_test(encryption_of_an_external_network_is_named_as_ignored),
		cmocka_unit_test(only_what_is_left_after_merging_is_judged),
		cmocka_unit_test(every_spelling_of_docker_sock_is_known),
		cmocka_unit_test(the_manual_lists_every_key_as_the_table_has_it),
		cmocka_unit_test(bombs_are_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
