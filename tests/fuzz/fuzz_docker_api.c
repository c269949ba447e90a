/*
 * Requests to Docker's API, from the HTTP server to the log of a real manager, which has no port and no agents. An
 * input is a digit for the caller's access, "METHOD PATH?QUERY", and after a newline the body.
 */
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "manager/ca/authority.h"
#include "manager/docker/server.h"
#include "proto/base/id.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "store/state/documents.h"
#include "store/state/snapshot.h"
#include "store/state/tables.h"
#include "tests/fuzz/examples.h"
#include "tests/fuzz/fuzz.h"
#include "tests/sim/model_disk.h"
#include "tests/unit/world.h"

/* A stream never ends, and neither does a wait for an agent. The client hangs up after this many idle turns. */
enum { MOST_IDLE_TURNS = 12 };
enum { LONGEST_REST_MS = 500 };

static struct manager manager;
static struct model_disk disk;
static struct buffer first_state;
static bool has_bad_seed;

static uint64_t now_ms(void *unused)
{
	return world.now_ms;
}

static bool plan_nothing(void *unused, struct plan *plan)
{
	return true;
}

/* Returns whether the log has moved, or the server has rested, as it does after a slow turn. */
static bool take_turn(void)
{
	uint64_t index = manager.state->index;
	int wait_ms = uv_backend_timeout(manager.loop);
	bool rests = wait_ms > 0 && wait_ms <= LONGEST_REST_MS;
	uv_run(manager.loop, rests ? UV_RUN_ONCE : UV_RUN_NOWAIT);
	manager.leader_heard_ms = manager_now(&manager);
	replica_step(manager.replica);
	while (disk.pending)
		model_disk_finish(&disk);
	if (disk.staging_job)
		model_disk_finish_staging(&disk);
	return rests || manager.state->index != index;
}

static void read_answer(int fd, struct buffer *answer)
{
	for (int idle = 0; idle < MOST_IDLE_TURNS; idle++) {
		char chunk[16384];
		bool has_moved = take_turn();
		ssize_t size = recv(fd, chunk, sizeof(chunk), MSG_DONTWAIT);
		if (size == 0)
			return;
		if (size > 0)
			buffer_add(answer, chunk, (size_t)size);
		idle = has_moved || size > 0 ? 0 : idle;
	}
}

static void ask(enum docker_access access, const char *line, struct bytes body, struct buffer *answer)
{
	AUTO_BUFFER struct buffer request = { 0 };
	buffer_printf(&request, "%s HTTP/1.1\r\nHost: x\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n", line,
		      body.size);
	buffer_add(&request, body.data, body.size);
	int ends[2], r = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
	assert(r == 0);
	ssize_t sent = send(ends[0], request.data, request.size, MSG_DONTWAIT);
	assert(sent == (ssize_t)request.size);
	struct docker_caller caller = { access };
	if (access == DOCKER_DEPLOYER)
		caller.context = (struct principal){ .id = EXAMPLE_DEPLOYER, .role = ROLE_DEPLOYER };
	if (access == DOCKER_DISCOVERY)
		caller.task = task_in("db", 1)->task.id;
	docker_server_adopt(&manager, ends[1], &caller);
	read_answer(ends[0], answer);
	close(ends[0]);
	for (int idle = 0; idle < 4; idle++)
		idle = take_turn() ? 0 : idle;
}

/* What says that it is JSON, and was sent whole, must be JSON. */
static void check_json(const char *answer)
{
	const char *body = strstr(answer, "\r\n\r\n"), *type = strstr(answer, "application/json"),
		   *length = strstr(answer, "Content-Length");
	if (!body || !body[4] || !type || type > body || !length || length > body)
		return;
	json_auto_t *json = json_loads(body + 4, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
	assert(json);
}

static void reset_state(void)
{
	struct state *state = (struct state *)manager.state;
	assert_works(state_restore(state, state->index, buffer_view(&first_state), &err));
}

void fuzz_one(struct bytes input)
{
	const uint8_t *end = input.size > 0 ? memchr(input.data, '\n', input.size) : NULL;
	if (!end || end == input.data)
		return;
	enum docker_access access = input.data[0] % (DOCKER_ADMIN + 1);
	size_t line_size = (size_t)(end + 1 - input.data);
	AUTO_FREE char *line = fuzz_text((struct bytes){ input.data + 1, line_size - 2 });
	AUTO_BUFFER struct buffer answer = { 0 };
	ask(access, line, (struct bytes){ input.data + line_size, input.size - line_size }, &answer);
	check_json(buffer_text(&answer));
	/* A refusal may quote the request. */
	if (access == DOCKER_DISCOVERY && text_after(buffer_text(&answer), "HTTP/1.1 200"))
		assert(!strstr(buffer_text(&answer), EXAMPLE_PASSWORD));
	TABLE_EACH(receipt, manager.state->receipts)
		assert(access >= DOCKER_DEPLOYER || receipt->outcome.changes.count == 0);
	if (manager.state->receipts)
		reset_state();
	schema_clear(&audit_batch_schema, &manager.audit_backlog);
	docker_server_tick(&manager);
}

static void start_manager(void)
{
	struct identity *identity = &manager.identity;
	manager.loop = uv_default_loop();
	manager.data_dir = fuzz_directory();
	assert_works(identity_draft(manager.data_dir, identity, &err));
	identity->name = xstrdup("m1");
	identity->address = xstrdup("m1:1");
	struct cluster *cluster = &world.state.cluster;
	cluster->settings.certificate_life_ms = DEFAULT_CERTIFICATE_LIFE_MS;
	authority_found(identity, cluster);
	assert_works(tls_for_member(identity, &manager.tls, &err));
	manager.id = world.state.managers.items[0].id = manager.tls->self.id;
	model_disk_init(&disk);
	struct cluster_init init = { *cluster, world.state.managers.items[0] };
	struct consensus_options raft = {
		.id = manager.id, .address = identity->address, .disk = &disk.disk, .seed = 1
	};
	struct replica_host host = { .now_ms = now_ms, .wall_ms = now_ms, .plan = plan_nothing };
	assert_works(replica_bootstrap(&disk.disk, &init, world.now_ms, &err));
	assert_works(replica_start(&raft, &host, &manager.replica, &err));
	manager.state = replica_state(manager.replica);
	for (int tick = 0; !consensus_is_idle(replica_consensus(manager.replica)); tick++) {
		assert(tick < 1000);
		world.now_ms += CONSENSUS_TICK_MS;
		replica_tick(manager.replica);
		take_turn();
	}
	/* A receipt then shows that an input has changed the state. */
	tables_delete_receipt(&world.state, world.state.receipts);
	state_save(&world.state, &first_state);
	reset_state();
}

/* A seed that the API refuses would lead the fuzzer nowhere. */
static void seed(enum docker_access access, const char *line, const char *single_quoted)
{
	AUTO_FREE char *text = xasprintf("%d%s\n%s", access, line, single_quoted);
	fuzz_seed_json(text);
	for (char *at = text; (at = strchr(at, '\''));)
		*at = '"';
	char *body = strchr(text, '\n');
	*body++ = '\0';
	AUTO_BUFFER struct buffer answer = { 0 };
	ask(access, text + 1, (struct bytes){ (uint8_t *)body, strlen(body) }, &answer);
	if (!text_after(buffer_text(&answer), "HTTP/1.1 2")) {
		log_complain("the seed %s gets: %s", line, strrchr(buffer_text(&answer), '{') ?: "no answer");
		has_bad_seed = true;
	}
	reset_state();
}

static void seed_update(const char *object, uint64_t index, const char *body)
{
	AUTO_FREE char *line = xasprintf("POST /%s/update?version=%" PRIu64, object, index);
	seed(DOCKER_ADMIN, line, body);
}

static void seed_reads(void)
{
	static const char *const reads[] = {
		"_ping",
		"v1.24/version",
		"info",
		"swarm",
		"containers/json",
		"nodes/n1",
		"networks/s_default?verbose=1",
		"nodes?filters={'node.label':['zone=a'],'role':{'worker':true}}",
		"networks?filters={'name':['^s_'],'scope':['swarm'],'dangling':['false']}",
		"v1.41/services?status=true&filters={'label':['com.docker.stack.namespace=s'],'mode':['replicated']}",
		"services/s_db?insertDefaults=true",
		"tasks?filters={'service':['s_db'],'desired-state':['running'],'node':['n1','n2']}",
		"events?since=1.5&until=1000001&filters={'type':['service']}",
	};
	for (size_t i = 0; i < COUNT_OF(reads); i++) {
		AUTO_FREE char *line = xasprintf("GET /%s", reads[i]);
		seed(DOCKER_DISCOVERY, line, "");
	}
	AUTO_FREE char *task = xasprintf("GET /tasks/%s", id_text(task_in("db", 1)->task.id).text);
	seed(DOCKER_READ_ONLY, task, "");
	seed(DOCKER_READ_ONLY, "GET /secrets?filters={'name':['k']}", "");
	seed(DOCKER_READ_ONLY, "GET /configs/conf", "");
	seed(DOCKER_READ_ONLY, "GET /volumes?filters={'dangling':['false']}", "");
	seed(DOCKER_READ_ONLY, "GET /volumes/s_data", "");
	seed(DOCKER_READ_ONLY, "GET /services/s_db/logs?stdout=1&tail=5&since=1&timestamps=1&details=1", "");
}

static void seed_changes(void)
{
	seed(DOCKER_DEPLOYER, "POST /secrets/create",
	     "{'Name':'s_new','Data':'YQ==','Labels':{'com.docker.stack.namespace':'s'}}");
	seed(DOCKER_ADMIN, "POST /configs/create", "{'Name':'new','Data':'YQ','Templating':null}");
	seed(DOCKER_ADMIN, "POST /networks/create",
	     "{'Name':'lan','Driver':'overlay','Internal':true,'IPAM':{'Config':[{'Subnet':'10.1.0.0/24'}]},"
	     "'Options':{'" MTU_OPTION "':'1400'}}");
	seed(DOCKER_ADMIN, "POST /services/create",
	     "{'Name':'new','TaskTemplate':{'ContainerSpec':{'Image':'app'},'Networks':[{'Target':'s_default'}]}}");
	seed(DOCKER_DEPLOYER, "DELETE /services/s_web", "");
	seed(DOCKER_ADMIN, "DELETE /nodes/n2?force=1", "");
	fuzz_seed_json("3POST /volumes/create\n{'Name':'new','Driver':'local','Labels':{'a':'b'}}");
	fuzz_seed_text("3DELETE /volumes/s_data?force=1\n");
	fuzz_seed_text("3DELETE /networks/s_default\n");
	fuzz_seed_text("2DELETE /secrets/key\n");
	fuzz_seed_text("2GET /distribution/registry.example/app:1/json\n");
	seed_update("nodes/n1", node_named("n1")->node.index,
		    "{'Role':'worker','Availability':'drain','Labels':{'a':'b'}}");
	seed_update("configs/conf", state_document_named(&world.state, DOCUMENT_CONFIG, "conf")->index,
		    "{'Name':'conf','Labels':{'a':'b'}}");
	seed_update("services/s_db", service_named("db")->service.index,
		    "{'Name':'s_db','Labels':{'com.docker.stack.namespace':'s'},'TaskTemplate':{'ContainerSpec':{'"
		    "Image':'app:2'}}}");
	seed_update("swarm", world.state.cluster.index,
		    "{'Orchestration':{'TaskHistoryRetentionLimit':3},'CAConfig':{'NodeCertExpiry':3600000000000}}");
}

void fuzz_begin(void)
{
	signal(SIGPIPE, SIG_IGN);
	examples_populate_world();
	start_manager();
	seed_reads();
	seed_changes();
	assert(!has_bad_seed);
}
