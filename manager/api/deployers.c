#include "manager/api/deployers.h"

#include <errno.h>
#include <openssl/sha.h>

#include "proto/base/text.h"
#include "proto/messages/exec.h"
#include "proto/messages/explanation.h"
#include "proto/messages/images.h"
#include "proto/messages/logs.h"
#include "proto/messages/verification.h"
#include "proto/model/grants.h"
#include "store/apply/rights.h"
#include "store/state/documents.h"
#include "store/state/lookup.h"

struct admission {
	const struct state *state;
	const struct team *team;
	struct call *call;
	struct error *err;
};

const struct team *api_team(const struct manager *manager, const struct call *call)
{
	return call->caller.role == ROLE_DEPLOYER ? deployer_team(manager->state, call->caller.id) : NULL;
}

static int pass(const struct admission *admission, void *request)
{
	return 0;
}

static int check_service(const struct admission *admission, const char *name)
{
	struct service_info *service = NULL;
	struct error ignored;
	resolve_service(admission->state, name, &service, &ignored);
	return team_check_service(admission->team, service, admission->err);
}

static int check_task(const struct admission *admission, uint64_t id)
{
	return team_check_task(admission->team, state_task(admission->state, id), admission->err);
}

static int admit_named_service(const struct admission *admission, void *request)
{
	return check_service(admission, ((struct name_request *)request)->name);
}

static int admit_explain(const struct admission *admission, void *data)
{
	const struct explain_request *request = data;
	if (request->with_scenario)
		return error_set(admission->err, -EACCES,
				 "a scenario holds the placement of every team's tasks, so a deployer cannot save one");
	return check_service(admission, request->service);
}

static int admit_task_log(const struct admission *admission, void *request)
{
	return check_task(admission, ((struct log_request *)request)->task);
}

static int admit_verify(const struct admission *admission, void *request)
{
	return check_task(admission, ((struct task_request *)request)->task);
}

/* The handler selects only the team's tasks, but it also reads those that the reader's bookmark names. */
static int admit_log_page(const struct admission *admission, void *request)
{
	ARRAY_EACH(position, &((struct log_page_request *)request)->bookmark.positions)
		if (check_task(admission, position->task) < 0)
			return -EACCES;
	return 0;
}

/* A command has its task's rights, which may be those of an older version than the service's. */
static int admit_exec(const struct admission *admission, void *request)
{
	const struct task_info *task = state_task(admission->state, ((struct exec_request *)request)->task);
	if (team_check_task(admission->team, task, admission->err) < 0)
		return -EACCES;
	/* An unknown task does not pass, since it may exist by the time that the exec has been audited. */
	const struct service *service = task ? &task->service->service : NULL;
	const struct service_spec *spec = task ? service_spec_of(service, task->task.version) : NULL;
	return spec ? rights_check_version(admission->state, admission->team, service, spec, admission->err)
		    : error_set(admission->err, -ENOENT, "the task is gone");
}

/* A deploy also changes the other teams' services that were granted one of its secrets. Those are not waited for. */
static void drop_foreign_services(const struct admission *admission, struct watch_request *request)
{
	for (size_t i = request->services.count; i-- > 0;) {
		const struct service_info *info = state_service(admission->state, request->services.items[i]);
		if (!info || team_owns_service(admission->team, &info->service))
			continue;
		ARRAY_REMOVE(&request->services, &request->services.items[i]);
		if (i < request->versions.count)
			ARRAY_REMOVE(&request->versions, &request->versions.items[i]);
	}
}

static int admit_watch(const struct admission *admission, void *data)
{
	struct watch_request *request = data;
	if (request->nodes.count > 0)
		return error_set(admission->err, -EACCES, "a deployer cannot watch a node's drain");
	drop_foreign_services(admission, request);
	ARRAY_EACH(restart, &request->restarts) {
		struct task_info *named = NULL;
		struct error ignored;
		lookup_task(admission->state, text_or(restart->name, ""), &named, &ignored);
		if (check_task(admission, restart->id) < 0 ||
		    team_check_task(admission->team, named, admission->err) < 0)
			return -EACCES;
	}
	return 0;
}

/* The login is sent to the image's registry, so it must be one that the team may use. */
static int admit_image_resolve(const struct admission *admission, void *request)
{
	const struct image_lookup *lookup = request;
	const struct service_info *info = state_service_named(admission->state, lookup->service);
	if (team_check_service(admission->team, info, admission->err) < 0)
		return -EACCES;
	const struct document_use *own = info ? image_credentials(&service_current(&info->service)->spec) : NULL;
	const char *login = lookup->login ?: own ? own->name : NULL;
	const struct document *secret = login && lookup->login_content.size == 0
						? state_document_named(admission->state, DOCUMENT_SECRET, login)
						: NULL;
	return !secret || team_may_use_document(admission->state, admission->team, secret)
		       ? 0
		       : team_refuse(admission->team, "secret", login, admission->err);
}

/*
 * `secret create`, `network create` and `service update --with-registry-auth` name no stack. For a deployer, an object
 * named STACK_NAME goes into that stack.
 */
static void choose_stack(const struct admission *admission, struct services_put *put)
{
	const char *name = put->documents.count > 0  ? put->documents.items[0].name
			   : put->networks.count > 0 ? put->networks.items[0].name
						     : "";
	const struct stack_record *stack = stack_by_prefix(admission->state, name);
	if (*put->stack || put->services.count > 0 || !stack)
		return;
	text_replace(&put->stack, stack->name);
	put->only_creates = !put->replaces_documents;
	put->prune = false;
}

/* Docker's clients are shown these as they were stored, so only our own translation of that API may supply them. */
static void drop_docker_forms(struct services_put *put)
{
	ARRAY_EACH(definition, &put->services)
		schema_free(&docker_record_schema, TAKE(definition->docker));
	ARRAY_EACH(network, &put->networks)
		free(TAKE(network->docker_extras));
}

static int admit_put(const struct admission *admission, void *request)
{
	struct services_put *put = request;
	choose_stack(admission, put);
	if (*put->stack && !put->team)
		put->team = xstrdup(admission->team->name);
	if (rpc_of_call(admission->call))
		drop_docker_forms(put);
	/* Under the defaults of 1.0 the mount would be the node's own socket. */
	ARRAY_EACH(definition, &put->services) {
		struct container *container = definition->spec.container;
		if (container_mounts_docker_socket(container) && container->docker_api == DOCKER_API_DEFAULT &&
		    !team_has_grant(admission->team, GRANT_BINDS))
			container->docker_api = DOCKER_API_DISCOVERY;
	}
	return 0;
}

static int admit_volume_remove(const struct admission *admission, void *request)
{
	struct volume_request removal = *(struct volume_request *)request;
	removal.action = VOLUME_FORGET;
	return rights_check_command(admission->state, admission->team, OP_VOLUME_UPDATE, &removal, admission->err);
}

static int (*const admissions[METHOD_END])(const struct admission *admission, void *request) = {
	/* The whole cluster shares these. */
	[METHOD_CLUSTER_STATUS] = pass,
	[METHOD_NODE_LIST] = pass,
	[METHOD_NODE_INSPECT] = pass,

	/* Their handlers show only what api_team allows. */
	[METHOD_STACK_LIST] = pass,
	[METHOD_SERVICE_LIST] = pass,
	[METHOD_SERVICE_INSPECT] = pass,
	[METHOD_TASK_LIST] = pass,
	[METHOD_TASK_STATS] = pass,
	[METHOD_DOCUMENT_LIST] = pass,
	[METHOD_NETWORK_LIST] = pass,
	[METHOD_VOLUME_LIST] = pass,
	[METHOD_EVENT_LIST] = pass,
	[METHOD_TEAM_LIST] = pass,
	[METHOD_CLUSTER_SUMMARY] = pass,
	[METHOD_NODE_MAP] = pass,

	/* These submit no command, so this is their only check. */
	[METHOD_SERVICE_HISTORY] = admit_named_service,
	[METHOD_SERVICE_EXPLAIN] = admit_explain,
	[METHOD_TASK_LOG] = admit_task_log,
	[METHOD_LOG_PAGE] = admit_log_page,
	[METHOD_TASK_VERIFY] = admit_verify,
	[METHOD_TASK_EXEC] = admit_exec,
	[METHOD_WATCH] = admit_watch,
	[METHOD_IMAGE_RESOLVE] = admit_image_resolve,

	/* `apply` checks these, and a dry run makes the same check. */
	[METHOD_SERVICES_PUT] = admit_put,
	[METHOD_SERVICES_PREVIEW] = admit_put,
	[METHOD_SERVICE_REBALANCE] = admit_named_service,
	[METHOD_VOLUME_REMOVE] = admit_volume_remove,
	[METHOD_SERVICES_SCALE] = pass,
	[METHOD_SERVICES_REMOVE] = pass,
	[METHOD_STACKS_REMOVE] = pass,
	[METHOD_SERVICE_ROLLBACK] = pass,
	[METHOD_SERVICE_RUN] = pass,
	[METHOD_TASKS_RESTART] = pass,
	[METHOD_DOCUMENTS_REMOVE] = pass,
	[METHOD_DOCUMENT_RELABEL] = pass,
	[METHOD_NETWORKS_REMOVE] = pass,
	[METHOD_VOLUME_UPDATE] = pass,
};

bool deployers_may_call(uint32_t method)
{
	return method < METHOD_END && admissions[method];
}

/* An id that was used before makes a command a repeat, so a deployer must not be able to pick somebody else's. */
static uint64_t own_command_id(const struct call *call)
{
	uint8_t both[2 * sizeof(uint64_t)], digest[SHA256_DIGEST_LENGTH];
	store_u64(both, call->caller.id);
	store_u64(both + sizeof(uint64_t), call->once);
	return load_u64(SHA256(both, sizeof(both), digest));
}

int deployers_admit(const struct manager *manager, struct call *call, struct error *err)
{
	if (call->caller.role != ROLE_DEPLOYER)
		return 0;
	if (!deployers_may_call(call->method))
		return error_set(err, -EACCES, "this identity may not call %s", method_find(call->method)->name);
	if (call->once != 0)
		call->once = own_command_id(call);
	struct admission admission = { manager->state, api_team(manager, call), call, err };
	return admissions[call->method](&admission, call->request);
}
