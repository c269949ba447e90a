#include "agent/agent.h"

#include <openssl/crypto.h>

#include "agent/base/clocks.h"
#include "agent/container/driver.h"
#include "agent/container/image_removal.h"
#include "agent/container/pull/skopeo.h"
#include "agent/container/support.h"
#include "agent/description.h"
#include "agent/exec/health.h"
#include "agent/observe/metrics.h"
#include "agent/process/driver.h"
#include "agent/uplink_events.h"
#include "proto/base/files.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/wire/join.h"

/* The pause between two rounds of repairs is REST_PER_WORK times a round's CPU time, so an idle agent stays cheap. */
enum { LEAST_REPAIR_MS = 2000, MOST_REPAIR_MS = 10000, REST_PER_WORK = 400 };

static void on_wake(uv_timer_t *timer)
{
	/* The timer only wakes the loop, which then calls on_step. */
}

static void on_step(uv_prepare_t *handle)
{
	struct agent *agent = handle->data;
	if (!agent->is_emptying && (agent->was_removed || agent->options->only_stop_tasks || agent->clone_reason)) {
		agent->is_emptying = true;
		runner_stop_all(&agent->runner);
	}
	uint64_t tasks_ms = runner_step(&agent->runner), execs_ms = exec_sessions_step(&agent->execs);
	uint64_t logs_ms = agent->options->only_stop_tasks ? STEP_NEVER : log_forwarder_step(&agent->log_forwarder);
	uint64_t lookups_ms = image_calls_step(&agent->image_calls);
	uint64_t sockets_ms = agent->options->only_stop_tasks ? STEP_NEVER : api_sockets_step(&agent->api_sockets);
	uint64_t wake_ms = MIN(MIN(tasks_ms, execs_ms), MIN(logs_ms, MIN(lookups_ms, sockets_ms)));
	pressure_check(&agent->pressure, agent->data_dir, &agent->conditions);
	if (wake_ms != STEP_NEVER)
		uv_timer_start(&agent->waker, on_wake, wake_ms, 0);
	/* This goes ahead of the tasks' states, so that a task that found its port busy is not replaced on this node.
	 */
	if (agent->conditions.has_changed) {
		agent->conditions.has_changed = false;
		conditions_describe(&agent->conditions, &agent->description);
		uplink_describe(&agent->uplink);
	}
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
	int r = identity_load(options->data_dir, ROLE_WORKER, &agent->identity, err);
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

static int check_not_cloned(struct agent *agent, struct error *err)
{
	const struct agent_options *options = agent->options;
	int r = instance_open(&agent->instance, options->data_dir, err);
	if (r < 0 || !agent->instance.is_copy || !agent->identity.certificate)
		return r;
	SCOPED(agent_records, records);
	return records_load(options->data_dir, &records, err)
		       ?: instance_claim(&agent->instance, agent->loop, &agent->identity, &options->join,
					 &records.managers, err);
}

static void on_repair_timer(uv_timer_t *timer)
{
	struct agent *agent = timer->data;
	description_follow_host(agent);
	description_follow_certificate(agent);
	runner_step(&agent->runner);
	uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	runner_repair(&agent->runner);
	uint64_t rest_ms = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) * REST_PER_WORK / NS_PER_MS;
	uv_timer_start(timer, on_repair_timer, MIN(MAX(rest_ms, LEAST_REPAIR_MS), MOST_REPAIR_MS), 0);
}

static int enrol(struct agent *agent, struct error *err)
{
	const struct agent_options *options = agent->options;
	struct join_request request = { .name = (char *)options->name, .description = &agent->description };
	int r = join_cluster(agent->loop, &options->join, options->token, &request, &agent->identity, err);
	return r < 0 ? r : identity_commit(options->data_dir, &agent->identity, err);
}

static enum save_result save_identity(void *data)
{
	const struct agent *agent = data;
	struct error err;
	if (identity_save(agent->options->data_dir, &agent->identity, &err) < 0) {
		log_warning("cannot save this node's new certificate: %s", err.message);
		return SAVE_FAILED;
	}
	log_info("renewed this node's certificate until %s", time_text(agent->tls->validity.expires_ms).text);
	return SAVE_DONE;
}

static int connect_to_cluster(struct agent *agent, struct error *err)
{
	int r = tls_for_member(&agent->identity, &agent->tls, err);
	if (r < 0 || (r = description_load_key(agent, err)) < 0)
		return r;
	if (agent->runner.records.managers.count == 0)
		ARRAY_EACH(address, &agent->identity.managers)
			ARRAY_PUSH(&agent->runner.records.managers, xstrdup(*address));
	agent->uplink = (struct uplink){ .loop = agent->loop,
					 .events = &agent_uplink_events,
					 .owner = agent,
					 .renewal = { .tls = agent->tls,
						      .identity = &agent->identity,
						      .token = agent->options->token,
						      .save = save_identity,
						      .owner = agent },
					 .first_addresses = &agent->options->join,
					 .learnt_addresses = &agent->runner.records.managers,
					 .description = &agent->description,
					 .address_is_given = agent->options->advertise != NULL,
					 .instance = agent->instance.id,
					 .epoch = agent->runner.records.epoch };
	uplink_start(&agent->uplink);
	uv_timer_init(agent->loop, &agent->repair_timer);
	agent->repair_timer.data = agent;
	uv_timer_start(&agent->repair_timer, on_repair_timer, LEAST_REPAIR_MS, 0);
	log_info("agent with %zu CPU%s and %s, enforcing by %s", agent->description.cpus.count,
		 plural(agent->description.cpus.count), size_text(agent->description.memory_bytes).text,
		 enum_name(enforcement_names, agent->description.enforcement));
	struct error why_not;
	if (containers_check_support(&agent->cgroups, &why_not) < 0)
		log_info("this node runs no containers: %s", why_not.message);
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
	if (agent->options->on_ready)
		agent->options->on_ready();
	uv_run(agent->loop, UV_RUN_DEFAULT);
}

static int serve(struct agent *agent, struct error *err)
{
	const struct agent_options *options = agent->options;
	int r = agent->identity.certificate ? 0 : enrol(agent, err);
	if (r < 0)
		return r;
	log_set_name(agent->identity.name);
	/* Make the path absolute, since shims and OCI runtimes have other working directories. */
	agent->data_dir = realpath(options->data_dir, NULL);
	if (!agent->data_dir)
		return error_errno(err, "cannot use %s", options->data_dir);
	agent->runner = (struct runner){
		.loop = agent->loop,
		.data_dir = agent->data_dir,
		.node_name = agent->identity.name,
		.description = &agent->description,
		.cdi = &agent->devices.cdi,
		.cgroups = &agent->cgroups,
		.tuner = &agent->tuner,
		.drivers = { [DRIVER_PROCESS] = &process_driver, [DRIVER_CONTAINER] = &container_driver },
		.check_health = health_step,
		.net = &agent->net
	};
	agent->execs.runner = &agent->runner;
	agent->api_sockets = (struct api_sockets){ &agent->runner, { &agent->uplink } };
	agent->pressure.limits = options->pressure;
	agent->log_forwarder = (struct log_forwarder){ &agent->runner, &agent->conditions, options->logging };
	agent->image_calls.data_dir = agent->data_dir;
	skopeo_set_timeout(options->pull_timeout_ms);
	/* That is where the condition `disk-low` ends. Without the option, images leave enough for it anyway. */
	if (options->pressure.disk_bytes != PRESSURE_DEFAULT)
		images_leave_free(options->pressure.disk_bytes + options->pressure.disk_bytes / 2);
	r = net_open(&agent->net, agent->loop, agent->data_dir, identity_principal(&agent->identity).id,
		     options->advertise, &options->resolvers, err);
	agent->net.conditions = &agent->conditions;
	agent->net.host.ports.managers.lists[0] = &options->join;
	agent->net.host.ports.managers.lists[1] = &agent->runner.records.managers;
	agent->net.router.given_mtu = options->mtu;
	if (r == 0) {
		name_server_open(&agent->net.names, agent->loop, agent->data_dir, &agent->net.state,
				 &options->resolvers, &agent->conditions);
		r = runner_open(&agent->runner, err);
	}
	if (r == 0 && !options->only_stop_tasks)
		r = connect_to_cluster(agent, err);
	if (r < 0)
		return r;
	run_loop(agent);
	if (agent->refusal)
		return error_set(err, -EACCES, "%s", agent->refusal);
	if (options->only_stop_tasks && agent->tuner.fault)
		return error_set(err, -EIO, "cannot give the host its CPUs back: %s", agent->tuner.fault);
	/* A marked directory starts no agent, so a mark must wait until no task is left for one to stop. */
	if (agent->clone_reason && runner_has_no_tasks(&agent->runner))
		return instance_turn_away(&agent->instance, agent->clone_reason, err);
	if (agent->was_removed)
		return error_set(err, -EIDRM,
				 "this node was removed from the cluster, or joined after the backup that it was "
				 "restored from; to join again, empty %s",
				 options->data_dir);
	return 0;
}

static void write_metrics(void *data, struct metrics *metrics)
{
	const struct agent *agent = data;
	agent_metrics_write(&agent->runner, &agent->uplink, metrics);
	log_forwarder_write_metrics(&agent->log_forwarder, metrics);
}

static const char *find_trouble(void *data)
{
	const struct agent *agent = data;
	if (agent->was_removed)
		return "this node was removed from the cluster";
	return agent->uplink.has_assignments ? NULL : "this agent has no session with a manager";
}

int agent_run(const struct agent_options *options, struct error *err)
{
	static struct agent agent;
	agent = (struct agent){ options, uv_default_loop() };
	/* A thread that fetches an image may still be hashing when we exit, so OpenSSL must not clean up then. */
	OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
	int r = directory_claim(options->data_dir, err);
	if (r == 0)
		r = load_identity(&agent, err);
	if (r == 0 && !options->only_stop_tasks)
		r = check_not_cloned(&agent, err);
	agent.tuner = (struct tuner){ agent.loop, options->data_dir, &options->tuning, &agent.conditions };
	if (r == 0)
		r = tuner_open(&agent.tuner, err);
	if (r == 0 && !options->only_stop_tasks)
		r = description_open(&agent, err);
	if (r == 0 && options->metrics && !options->only_stop_tasks)
		r = metrics_serve(agent.loop, options->metrics,
				  &(struct metrics_source){ &agent, write_metrics, find_trouble }, err);
	if (r == 0)
		r = serve(&agent, err);
	tuner_close(&agent.tuner);
	net_close(&agent.net);
	conditions_close(&agent.conditions);
	device_sources_clear(&agent.devices);
	cgroups_close(&agent.cgroups);
	return r;
}
