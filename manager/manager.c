#include "manager/manager.h"

#include <unistd.h>

#include "manager/api/api.h"
#include "manager/api/backup.h"
#include "manager/api/dry_run.h"
#include "manager/api/waiting.h"
#include "manager/audit/actors.h"
#include "manager/audit/audit.h"
#include "manager/audit/backlog.h"
#include "manager/bootstrap/enrol.h"
#include "manager/dispatcher/sessions.h"
#include "manager/dispatcher/tunnels.h"
#include "manager/docker/owner_socket.h"
#include "manager/docker/server.h"
#include "manager/docker/task_callers.h"
#include "manager/docker/tls_port.h"
#include "manager/metrics/monitor.h"
#include "manager/peers/connections.h"
#include "manager/peers/contact.h"
#include "manager/peers/links.h"
#include "manager/peers/upkeep.h"
#include "manager/rotation/conductor.h"
#include "manager/rotation/keeper.h"
#include "manager/round_thread.h"
#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/log.h"
#include "proto/base/units.h"
#include "proto/wire/address.h"

/* Rechecking contexts and backlogs walks every connection, so it is done only every fifth tick. */
enum { TICKS_A_RECHECK = 5 };

struct shell {
	struct manager manager;
	char *socket_path, *docker_socket_path;
	uv_tcp_t port;
	uv_pipe_t socket;
	uv_timer_t ticker, waker;
	uv_prepare_t stepper;
	uv_signal_t signals[2];
	struct round_thread rounds;
	uint64_t logged_leader;
	unsigned ticks;
};

static uint64_t host_now_ms(void *manager)
{
	return manager_now(manager);
}

static uint64_t host_wall_ms(void *manager)
{
	return clock_wall_ms();
}

static bool host_can_send(void *manager, uint64_t peer)
{
	return links_can_send(manager, peer);
}

static void host_send(void *manager, uint64_t peer, struct bytes message)
{
	struct rpc *rpc = links_get(manager, peer);
	if (rpc)
		rpc_notify(rpc, METHOD_REPLICATE, &(struct opaque){ message });
}

/* The dialled connection may be to a process that has just been replaced, so the latest hello must agree with it. */
static uint32_t host_peer_version(void *manager, uint64_t peer)
{
	const struct rpc *rpc = links_get(manager, peer);
	return rpc ? MIN(rpc_peer_release(rpc)->version, links_release(manager, peer)->version) : 0;
}

static void on_woken(uv_timer_t *waker)
{
}

static void host_wake(void *shell, uint64_t ms)
{
	uv_timer_start(&((struct shell *)shell)->waker, on_woken, ms, 0);
}

static void set_planner_term(struct shell *shell, uint64_t term)
{
	if (term != shell->manager.planner.term)
		round_thread_drop(&shell->rounds);
	planner_set_term(&shell->manager.planner, term);
}

static void host_will_change(void *shell)
{
	round_thread_drop(&((struct shell *)shell)->rounds);
}

static bool host_plan(void *data, struct plan *plan)
{
	struct shell *shell = data;
	struct manager *manager = &shell->manager;
	set_planner_term(shell, manager_status(manager).term);
	if (!round_thread_plan(&shell->rounds, manager_now(manager), clock_wall_ms(), plan))
		return false;
	if (manager->monitor)
		monitor_note_plan(manager->monitor, manager->state, plan);
	/* The planner has more to do, and no other event may come to wake the loop. */
	if (plan_size(plan) == 0 && !planner_is_at_rest(&manager->planner, clock_wall_ms()))
		host_wake(shell, 1);
	return true;
}

struct job {
	uv_work_t request;
	void (*work)(void *argument);
	void *argument;
};

static void do_job(uv_work_t *request)
{
	const struct job *job = (struct job *)request;
	job->work(job->argument);
}

static void on_job_done(uv_work_t *request, int status)
{
	free(request);
}

static void host_run_aside(void *data, void (*work)(void *argument), void *argument)
{
	const struct manager *manager = data;
	struct job job = { .work = work, .argument = argument };
	uv_queue_work(manager->loop, xmemdup(&job, sizeof(job)), do_job, on_job_done);
}

static void on_task_changed(void *data, const struct task_info *task)
{
	struct manager *manager = data;
	planner_task_changed(&manager->planner, task);
	sessions_task_changed(manager, task);
	if (manager->monitor)
		waits_task_changed(&manager->monitor->waits, task);
}

static void on_service_changed(void *data, const struct service_info *service)
{
	struct manager *manager = data;
	planner_service_changed(&manager->planner, service);
	sessions_service_changed(manager, service);
}

static void on_node_changed(void *data, const struct node_info *node)
{
	struct manager *manager = data;
	planner_node_changed(&manager->planner, node);
	sessions_node_changed(manager, node);
}

static void on_lease_changed(void *data, uint64_t network, uint64_t key)
{
	sessions_lease_changed(data, network, key);
}

static void on_room_changed(void *data)
{
	struct manager *manager = data;
	planner_room_changed(&manager->planner);
}

static void on_all_changed(void *data)
{
	struct manager *manager = data;
	planner_all_changed(&manager->planner);
	sessions_all_changed(manager);
	manager->recheck_is_due = true;
}

static void on_replaced(void *data)
{
	struct manager *manager = data;
	on_all_changed(manager);
	if (manager->monitor)
		waits_start_over(&manager->monitor->waits, manager->state);
}

static int on_ready(void *manager, struct rpc *rpc, struct error *err)
{
	int r = connections_admit(manager, rpc, err);
	return r == 0 && rpc_peer(rpc)->role == ROLE_MANAGER ? links_accept(manager, rpc, err) : r;
}

static void on_call(void *manager, struct call *call)
{
	api_handle(manager, call);
}

static void on_refusal(void *manager, struct call *call)
{
	audit_watch(manager, call);
}

static void on_close(void *manager, struct rpc *rpc, int code, const char *reason)
{
	if (rpc_peer(rpc)->role == 0)
		audit_failed_handshake(manager, rpc_source(rpc), code, reason);
	links_lost(manager, rpc);
	sessions_lost(manager, rpc);
	tunnels_lost(manager, rpc);
	connections_lost(manager, rpc);
}

static void on_connection(uv_stream_t *listener, int status)
{
	static const struct rpc_events events = { on_ready, on_call, on_close, on_refusal };
	struct manager *manager = listener->data;
	if (status == 0)
		connections_add(manager, rpc_accept(listener, manager->tls, &events, manager));
}

static void log_leader(struct shell *shell, const struct consensus_status *status)
{
	const struct manager_record *leader = state_manager(shell->manager.state, status->leader);
	if (leader && status->leader != shell->logged_leader)
		log_info("%s leads in term %" PRIu64, leader->name, status->term);
	else if (status->leader == 0 && shell->logged_leader != 0)
		log_warning("there is no leader");
	shell->logged_leader = leader ? status->leader : 0;
}

static void on_tick(uv_timer_t *timer)
{
	struct shell *shell = timer->data;
	struct manager *manager = &shell->manager;
	keeper_step(manager);
	upkeep_tick(manager);
	links_tick(manager);
	replica_tick(manager->replica);
	contact_tick(manager);
	conductor_tick(manager);
	sessions_tick(manager);
	waiting_step(manager, true);
	backups_tick(manager);
	dry_runs_tick(manager);
	docker_server_tick(manager);
	audit_backlog_tick(manager);
	manager->renewals_this_tick = 0;
	manager->recheck_is_due |= ++shell->ticks % TICKS_A_RECHECK == 0;
}

static void remove_sockets(struct shell *shell)
{
	unlink(shell->socket_path);
	unlink(shell->docker_socket_path);
}

/* Runs just before the loop sleeps, so that all the commands that arrived in one iteration share one commit. */
static void on_step(uv_prepare_t *handle)
{
	struct shell *shell = handle->data;
	struct manager *manager = &shell->manager;
	struct consensus_status status = manager_status(manager);
	set_planner_term(shell, status.leads ? status.term : 0);
	if (status.leads)
		manager->leader_heard_ms = manager_now(manager);
	log_leader(shell, &status);
	keeper_step(manager);
	replica_step(manager->replica);
	/* This comes after the replies, so that a context that revokes itself gets its answer. */
	if (manager->recheck_is_due) {
		waiting_step(manager, false);
		connections_recheck(manager);
	}
	manager->recheck_is_due = false;
	sessions_step(manager);
	waiting_step(manager, manager->was_removed);
	if (manager->was_removed) {
		remove_sockets(shell);
		log_fatal("%s", manager->is_outdated ? MANAGER_OUTDATED : MANAGER_REMOVED);
	}
}

/* All that was acknowledged is on disk, so stopping is no different from a crash. */
static void on_signal(uv_signal_t *handle, int number)
{
	struct shell *shell = handle->data;
	audit_backlog_close(&shell->manager);
	log_info("stopping on %s", signal_text(number).text);
	remove_sockets(shell);
	exit(0);
}

static void watch_signals(struct shell *shell)
{
	for (size_t i = 0; i < COUNT_OF(shell->signals); i++) {
		uv_signal_init(shell->manager.loop, &shell->signals[i]);
		shell->signals[i].data = shell;
		uv_signal_start(&shell->signals[i], on_signal, i == 0 ? SIGINT : SIGTERM);
	}
}

static uint64_t thread_cpu_ns(void)
{
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
}

/* The loop has only the signals and the monitor yet. */
static void serve_while_loading(void)
{
	uv_run(uv_default_loop(), UV_RUN_NOWAIT);
}

static int start_replica(struct manager *manager, struct error *err)
{
	/* Tests rule out the timeout as the cause of an election by making it longer than they run. */
	const char *timeout = getenv("PADDOCK_TEST_ELECTION_TIMEOUT_MS");
	uint32_t timeout_ms = 0;
	if (timeout && count_parse(timeout, ELECTION_TIMEOUT_MS, 1000 * ELECTION_TIMEOUT_MS, &timeout_ms, err) < 0)
		return error_prefix(err, -EINVAL, "PADDOCK_TEST_ELECTION_TIMEOUT_MS");
	struct consensus_options options = { .id = manager->id,
					     .election_timeout_ms = timeout_ms,
					     .address = manager->identity.address,
					     .disk = manager->disk,
					     .seed = id_random(),
					     .timings = manager->monitor ? &manager->monitor->raft : NULL,
					     .cpu_ns = thread_cpu_ns,
					     .while_loading = serve_while_loading };
	struct replica_host host = { .data = manager,
				     .now_ms = host_now_ms,
				     .wall_ms = host_wall_ms,
				     .can_send = host_can_send,
				     .send = host_send,
				     .peer_version = host_peer_version,
				     .plan = host_plan,
				     .will_change = host_will_change,
				     .wake = host_wake,
				     .observer = { .data = manager,
						   .task_changed = on_task_changed,
						   .service_changed = on_service_changed,
						   .node_changed = on_node_changed,
						   .room_changed = on_room_changed,
						   .lease_changed = on_lease_changed,
						   .cluster_changed = on_all_changed,
						   .replaced = on_replaced },
				     .run_aside = host_run_aside };
	int r = replica_start(&options, &host, &manager->replica, err);
	if (r < 0)
		return r;
	manager->state = replica_state(manager->replica);
	uv_update_time(manager->loop);
	manager->leader_heard_ms = manager_now(manager);
	if (manager->monitor)
		waits_start_over(&manager->monitor->waits, manager->state);
	return 0;
}

static int start_handles(struct shell *shell, int port_fd, struct error *err)
{
	uv_loop_t *loop = shell->manager.loop;
	int socket_fd = unix_socket_bind(shell->socket_path, err);
	if (socket_fd < 0)
		return socket_fd;
	uv_tcp_init(loop, &shell->port);
	uv_pipe_init(loop, &shell->socket, false);
	uv_timer_init(loop, &shell->ticker);
	uv_timer_init(loop, &shell->waker);
	uv_prepare_init(loop, &shell->stepper);
	round_thread_init(&shell->rounds, loop, &shell->manager.planner, shell->manager.state);
	shell->port.data = shell->socket.data = &shell->manager;
	shell->ticker.data = shell->stepper.data = shell;
	if (uv_tcp_open(&shell->port, port_fd) < 0 ||
	    uv_listen((uv_stream_t *)&shell->port, SOMAXCONN, on_connection) < 0 ||
	    uv_pipe_open(&shell->socket, socket_fd) < 0 ||
	    uv_listen((uv_stream_t *)&shell->socket, SOMAXCONN, on_connection) < 0)
		return error_errno(err, "cannot listen");
	uv_timer_start(&shell->ticker, on_tick, 0, CONSENSUS_TICK_MS);
	uv_prepare_start(&shell->stepper, on_step);
	return 0;
}

int manager_run(const struct manager_options *options, struct error *err)
{
	static struct shell shell;
	struct manager *manager = &shell.manager;
	manager->loop = uv_default_loop();
	manager->data_dir = options->data_dir;
	manager->serve_task = docker_serve_task;
	actors_learn_owner(manager);
	shell.socket_path = xasprintf("%s/" CONTROL_SOCKET, options->data_dir);
	shell.docker_socket_path = xasprintf("%s/" DOCKER_SOCKET_NAME, options->data_dir);
	int r = directory_claim(options->data_dir, err);
	if (r < 0)
		return r;
	/* The port is bound before joining, so that the cluster never gains a manager that cannot listen. */
	int port_fd = tcp_socket_bind(options->listen, err);
	if (port_fd == -EADDRINUSE)
		return error_set(err, port_fd,
				 "cannot listen on %s: the port is already in use, by another program or as a "
				 "service's published port; free it, or choose another with --listen",
				 options->listen);
	if (port_fd < 0)
		return port_fd;
	int docker_fd = options->docker_listen ? docker_port_bind(options->docker_listen, err) : 0;
	if (docker_fd < 0)
		return error_prefix(err, docker_fd, "--docker-listen");
	r = options->metrics ? monitor_start(manager, options->metrics, err) : 0;
	if (r == 0)
		r = manager_enrol(manager, options, err);
	if (r == 0)
		r = tls_for_member(&manager->identity, &manager->tls, err);
	if (r == 0)
		r = keeper_start(manager, err);
	if (r < 0)
		return r;
	manager->id = manager->tls->self.id;
	log_set_name(manager->identity.name);
	uv_update_time(manager->loop);
	watch_signals(&shell);
	conductor_start(manager);
	links_add_seeds(manager, &options->join);
	r = start_replica(manager, err);
	if (r == 0)
		r = docker_listen_for_owner(manager, shell.docker_socket_path, err);
	if (r == 0 && options->docker_listen)
		r = docker_port_start(manager, options->docker_listen, docker_fd, err);
	if (r == 0)
		r = start_handles(&shell, port_fd, err);
	if (r < 0)
		return r;
	log_info("manager of cluster %s, listening on %s and %s", id_text(manager->tls->self.cluster).text,
		 options->listen, shell.socket_path);
	if (options->on_ready)
		options->on_ready();
	uv_run(manager->loop, UV_RUN_DEFAULT);
	return 0;
}
