#include "agent/agent.h"

#include "agent/task/logs.h"
#include "agent/task/runner.h"
#include "agent/uplink.h"
#include "proto/base/files.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/wire/join.h"

struct agent {
	const struct agent_options *options;
	uv_loop_t *loop;
	struct identity identity;
	struct tls *tls;
	struct node_description description;
	struct cgroups cgroups;
	struct runner runner;
	struct uplink uplink;
	bool was_removed, is_emptying;
	uv_prepare_t stepper;
	uv_timer_t waker;
	uv_signal_t signals[2];
};

static void on_wake(uv_timer_t *timer)
{
	/* It is enough that the loop turns. */
}

static void on_step(uv_prepare_t *handle)
{
	struct agent *agent = handle->data;
	if (!agent->is_emptying && (agent->was_removed || agent->options->only_stop_tasks)) {
		agent->is_emptying = true;
		runner_stop_all(&agent->runner);
	}
	uint64_t wake_ms = runner_step(&agent->runner);
	if (wake_ms != AWAKE_NEVER)
		uv_timer_start(&agent->waker, on_wake, wake_ms, 0);
	uplink_step(&agent->uplink);
	if (agent->is_emptying && runner_is_idle(&agent->runner))
		uv_stop(agent->loop);
}

static void on_signal(uv_signal_t *handle, int number)
{
	log_info("stopping on %s; tasks keep running", signal_text(number).text);
	uv_stop(handle->loop);
}

static int load_identity(struct agent *agent, struct error *err)
{
	const struct agent_options *options = agent->options;
	int r = identity_load(options->data_dir, ROLE_WORKER, options->token, &agent->identity, err);
	if (r == 0 && options->name_was_given && !text_equal(agent->identity.name, options->name))
		log_warning("this node joined as %s, and keeps that name", agent->identity.name);
	if (r != -ENOENT)
		return r;
	if (options->join.count == 0)
		return error_set(err, -EINVAL, "%s belongs to no cluster yet; give --join and --token",
				 options->data_dir);
	if (!options->token)
		return error_set(err, -EINVAL, NEEDS_TOKEN);
	return identity_draft(options->data_dir, &agent->identity, err);
}

static int describe(struct agent *agent, struct error *err)
{
	const struct agent_options *options = agent->options;
	struct node_description *description = &agent->description;
	int r = node_discover(&options->offer, description, err);
	if (r < 0)
		return r;
	labels_set_all(&description->labels, &options->labels);
	ARRAY_EACH(resource, &options->resources)
		schema_copy(&offered_resource_schema, ARRAY_ADD(&description->resources), resource);
	text_replace(&description->address, options->advertise);
	AUTO_KEY EVP_PKEY *key = must_have(key_from_pem(agent->identity.key));
	struct error why_not;
	cgroups_open(&agent->cgroups, key_id(key), &why_not);
	description->enforcement = agent->cgroups.enforcement;
	if (description->enforcement == ENFORCEMENT_AFFINITY)
		log_warning("using CPU affinity alone, and taking no tasks with limits: %s", why_not.message);
	return node_description_check(description, err);
}

static int enrol(struct agent *agent, struct error *err)
{
	const struct agent_options *options = agent->options;
	struct join_request request = { .name = (char *)options->name, .description = &agent->description };
	int r = join_cluster(agent->loop, &options->join, options->token, &request, &agent->identity, err);
	return r < 0 ? r : identity_commit(options->data_dir, &agent->identity, err);
}

static bool assign(void *agent, struct assignments *assignments)
{
	return runner_assign(&((struct agent *)agent)->runner, assignments);
}

static void report(void *agent, bool all, struct node_report *ret)
{
	runner_report(&((struct agent *)agent)->runner, all, ret);
}

static int read_log(void *agent, const struct log_request *request, struct log_chunk *ret, struct error *err)
{
	const struct local_task *task = TABLE_FIND_ID(((struct agent *)agent)->runner.tasks, request->task);
	ret->ended = task && task->phase == PHASE_ENDED;
	return task ? log_read(task->directory, request, ret, err) : 0;
}

static void on_removed(void *agent)
{
	((struct agent *)agent)->was_removed = true;
}

static int connect_to_cluster(struct agent *agent, struct error *err)
{
	static const struct uplink_events events = { assign, report, read_log, on_removed };
	int r = tls_for_member(&agent->identity, &agent->tls, err);
	if (r < 0)
		return r;
	if (agent->runner.records.managers.count == 0)
		ARRAY_EACH(address, &agent->identity.managers)
			ARRAY_PUSH(&agent->runner.records.managers, xstrdup(*address));
	agent->uplink = (struct uplink){ agent->loop,
					 &events,
					 agent,
					 agent->tls,
					 &agent->options->join,
					 &agent->runner.records.managers,
					 &agent->description,
					 agent->options->advertise != NULL };
	uplink_start(&agent->uplink);
	log_info("agent with %zu CPU%s and %s, enforcing by %s", agent->description.cpus.count,
		 plural(agent->description.cpus.count), size_text(agent->description.memory_bytes).text,
		 enum_name(enforcement_names, agent->description.enforcement));
	return 0;
}

static void run_loop(struct agent *agent)
{
	uv_prepare_init(agent->loop, &agent->stepper);
	uv_timer_init(agent->loop, &agent->waker);
	agent->stepper.data = agent;
	uv_prepare_start(&agent->stepper, on_step);
	for (size_t i = 0; i < COUNT_OF(agent->signals); i++) {
		uv_signal_init(agent->loop, &agent->signals[i]);
		uv_signal_start(&agent->signals[i], on_signal, i == 0 ? SIGINT : SIGTERM);
	}
	uv_run(agent->loop, UV_RUN_DEFAULT);
}

static int serve(struct agent *agent, struct error *err)
{
	const struct agent_options *options = agent->options;
	int r = agent->identity.certificate ? 0 : enrol(agent, err);
	if (r < 0)
		return r;
	log_set_name(agent->identity.name);
	agent->runner = (struct runner){ agent->loop, options->data_dir, agent->identity.name, &agent->description,
					 &agent->cgroups };
	r = runner_open(&agent->runner, err);
	if (r == 0 && !options->only_stop_tasks)
		r = connect_to_cluster(agent, err);
	if (r < 0)
		return r;
	run_loop(agent);
	if (agent->was_removed)
		return error_set(err, -EIDRM, "this node was removed from the cluster; to join again, empty %s",
				 options->data_dir);
	return 0;
}

int agent_run(const struct agent_options *options, struct error *err)
{
	static struct agent agent;
	agent = (struct agent){ options, uv_default_loop() };
	int r = directory_claim(options->data_dir, err);
	if (r == 0)
		r = load_identity(&agent, err);
	if (r == 0 && !options->only_stop_tasks)
		r = describe(&agent, err);
	if (r == 0)
		r = serve(&agent, err);
	cgroups_close(&agent.cgroups);
	return r;
}
