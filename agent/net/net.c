#include "agent/net/net.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/net/dns/child.h"
#include "agent/net/namespace.h"
#include "agent/net/netfilter.h"
#include "proto/base/files.h"
#include "proto/base/formats.h"
#include "proto/base/id.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/schema/record_file.h"

/* D/net holds the saved view, this file, and for each task a record named ID and a namespace named ID.ns. */
#define ROUTER_FILE "router.ns"
enum { RETRY_MS = 2000, CROWDED_REST_MS = 500 };
#define ROUTER_CONDITION "networks"
#define ENCRYPTION_CONDITION "encryption"

char *net_record_path(const struct net *net, uint64_t task)
{
	return xasprintf("%s/%s", net->directory, id_text(task).text);
}

char *net_namespace_path(const struct net *net, uint64_t task)
{
	return xasprintf("%s/%s.ns", net->directory, id_text(task).text);
}

int net_probe(struct error *err)
{
	if (geteuid() != 0)
		return error_set(err, -EPERM, "its agent is not root");
	AUTO_CLOSE int namespace = namespace_new(err);
	if (namespace < 0)
		return namespace;
	AUTO(netlink_close) struct netlink netlink;
	netlink_open(&netlink, namespace);
	link_add_veth(&netlink, TO_HOST_LINK, "eth0", namespace, HOST_LINK_MTU);
	link_add_vxlan(&netlink, MESH_LINK, namespace, 1, HOST_LINK_MTU);
	int r = netlink_finish(&netlink, err);
	if (r < 0)
		return r;
	struct rules rules = { { { "probe" }, { "probe" } } };
	AUTO(scripts_clear) struct scripts scripts = { 0 };
	rules_update(&rules, &(struct net_state){ 0 }, false, &scripts);
	free(rules.subnets);
	return nft_run(namespace, buffer_text(&scripts.router), err);
}

/* Whether the change may turn a service's name to its virtual IP on another network, which leads nowhere yet. */
static bool may_move_name(const struct net_state *state, const struct endpoint *before, const struct endpoint *after)
{
	if (after->virtual_ip == 0)
		return false;
	if (after->lingers)
		return true;
	return after->serving && !before->serving && virtual_ips_is_refused(&state->virtual_ips, after->virtual_ip) &&
	       net_state_has_other_replica(state, after, false);
}

/* Whether the endpoint is this node's router, and says that encryption begins, ends or changes its reach. */
static bool switches_encryption(const struct net *net, const struct endpoint *before, const struct endpoint *after)
{
	static const struct endpoint none;
	if ((after ?: before)->key != net->state.router)
		return false;
	before = before ?: &none;
	after = after ?: &none;
	return !before->network_key != !after->network_key || before->is_encrypted != after->is_encrypted;
}

/* Whether the change is to an endpoint that the rules lead traffic to already. */
static bool outdates_rules(const struct endpoint *before, const struct endpoint *after)
{
	bool is_in_use = before && (before->serving || before->lingers || before->is_virtual);
	return is_in_use && !(after && schema_equal(&endpoint_schema, before, after));
}

void net_hurry_rules(struct net *net)
{
	net->script_ms = 0;
}

static void on_endpoint_changed(void *data, const struct endpoint *before, const struct endpoint *after)
{
	struct net *net = data;
	saved_view_note(&net->view, (after ?: before)->key, uv_now(net->loop));
	if (net->is_started && before && after && may_move_name(&net->state, before, after))
		ARRAY_PUSH(&net->late_names, ((struct late_name){ after->key, ++net->last_change }));
	else
		name_server_change_endpoint(&net->names, before, after);
	if (outdates_rules(before, after))
		net_hurry_rules(net);
	/* If we are killed, the next agent lets go of the ports that the view lacks. */
	if (after && after->is_virtual && after->ports.count > 0)
		saved_view_hurry(&net->view, uv_now(net->loop));
	if (net_state_note_encryption(&net->state, after) || switches_encryption(net, before, after)) {
		net->is_built = false;
		saved_view_hurry(&net->view, uv_now(net->loop));
	}
	/* This does not wait for a build, which may be failing, since it is what locks a removed node out. */
	encryption_change_endpoint(&net->router.encryption, before, after);
	if (net->is_built)
		router_change_endpoint(&net->router, before, after);
}

static int load_member(struct net *net, uint64_t task, struct error *err)
{
	AUTO_FREE char *record = net_record_path(net, task);
	AUTO_FREE char *namespace = net_namespace_path(net, task);
	SCOPED(task_network, network);
	int r = namespace_is_kept(namespace) ? record_file_load(record, NET_FORMAT, &task_network_schema, &network, err)
					     : -ENOENT;
	if (r == -EPROTONOSUPPORT)
		return r;
	if (r == 0) {
		net_state_add_member(&net->state, task, &network);
	} else {
		namespace_drop(namespace);
		unlink(record);
	}
	return 0;
}

int net_open(struct net *net, uv_loop_t *loop, const char *data_dir, uint64_t node, const char *address,
	     const struct resolvers *resolvers, struct error *err)
{
	*net = (struct net){ .loop = loop,
			     .resolvers = resolvers,
			     .directory = xasprintf("%s/net", data_dir),
			     .state = { .endpoint_changed = on_endpoint_changed, .data = net } };
	router_init(&net->router, &net->state, node, xasprintf("%s/" ROUTER_FILE, net->directory));
	net->has_remnants = file_exists(net->router.path);
	host_side_open(&net->host, loop, net->directory, address);
	net->host.is_active = net->has_remnants;

	int r = saved_view_load(&net->view, net->directory, &net->state, err);
	if (r < 0)
		return r;
	AUTO(string_array_clear) string_array names = { 0 };
	directory_list(net->directory, &names);
	ARRAY_EACH(name, &names) {
		uint64_t task;
		if (id_parse(*name, &task) && (r = load_member(net, task, err)) < 0)
			return r;
	}
	return 0;
}

void net_close(struct net *net)
{
	if (!net->directory)
		return;
	saved_view_close(&net->view, net->directory, &net->state);
	name_server_close(&net->names);
	host_side_close(&net->host);
	rule_writer_close(&net->writer);
	router_close(&net->router);
	network_key_clear(&net->router.encryption.key);
	net_state_clear(&net->state);
	free(net->router.path);
	free(net->rules.subnets);
	array_clear(&net->late_names);
	free(TAKE(net->directory));
}

void net_learn(struct net *net, const struct network_news *news)
{
	if (news->router != net->state.router) {
		net->is_built = false;
		saved_view_note(&net->view, news->router, uv_now(net->loop));
	}
	net_state_learn(&net->state, news);
}

void net_leave(struct net *net)
{
	net->is_leaving = true;
	net_learn(net, &(struct network_news){ net->state.router, .begins = true, .completes = true });
}

int net_plug(struct net *net, const struct member *member, struct error *err)
{
	AUTO_FREE char *path = net_namespace_path(net, member->task);
	AUTO_CLOSE int namespace = namespace_keep(path, err);
	return namespace < 0 ? namespace : router_plug(&net->router, member, namespace, err);
}

static void write_rules(struct net *net)
{
	AUTO(scripts_clear) struct scripts scripts = { 0 };
	bool is_whole = !net->rules.is_written;
	rules_update(&net->rules, &net->state, net->members_have_changed, &scripts);
	net->members_have_changed = false;
	net->sent_change = net->last_change;
	if (scripts.router.size > 0)
		net->script_ms = uv_now(net->loop);
	rule_writer_start(&net->writer, net->loop, net->router.namespace, &scripts, is_whole);
}

/* Builds the router on top of whatever exists of it, so that tasks and their connections are not disturbed. */
static int build(struct net *net, struct error *err)
{
	net->has_remnants = true;
	net->is_started = false;
	int r = directory_make(net->directory, err);
	if (r < 0 || (r = router_build(&net->router, err)) < 0)
		return r;
	TABLE_EACH(member, net->state.members) {
		/* A task without a namespace is still being attached, and is plugged in just before it starts. */
		AUTO_FREE char *namespace = net_namespace_path(net, member->task);
		if (namespace_is_kept(namespace) && net_plug(net, member, err) < 0)
			log_warning("task %s has lost its network: %s", id_text(member->task).text, err->message);
	}
	net->host.is_written = false;
	net->rules.host_link = net->router.host_link;
	net->rules.is_written = false;
	r = netlink_finish(&net->router.netlink, err);
	net->is_built = r == 0;
	return r;
}

static int start(struct net *net, struct error *err)
{
	int r = router_start(&net->router, err);
	if (r == 0)
		r = router_guard(&net->router, err);
	return r < 0 ? r : peers_start(&net->state.peers, net->router.namespace, net->router.encryption.link != 0, err);
}

static bool needs_router(const struct net *net)
{
	TABLE_EACH(member, net->state.members)
		if (member->network.attachments.count > 0)
			return true;
	return port_index_is_in_use(&net->state.ports);
}

static int dismantle(struct net *net, struct error *err)
{
	net->is_built = net->is_started = false;
	net->sent_change = net->last_change;
	if (!net->has_remnants)
		return 0;
	peers_stop(&net->state.peers);
	rule_writer_close(&net->writer);
	int r = router_destroy(&net->router, err);
	net->has_remnants = r < 0;
	return r;
}

/*
 * Returns for how long changes are still to gather. Each container that starts changes the rules of every node on its
 * network, and a run of `nft` for each would slow the others down. Only additions that no task waits for are put off.
 */
static uint64_t gathering_ms(const struct net *net)
{
	uint64_t now_ms = uv_now(net->loop), until_ms = net->script_ms + CROWDED_REST_MS;
	bool may_wait = net->is_crowded && net->rules.is_written && net->last_change == net->sent_change;
	return may_wait && now_ms < until_ms ? until_ms - now_ms : 0;
}

/* Starts the next change to the kernel. The one before must have ended. */
static int begin_change(struct net *net, struct error *err)
{
	if (!needs_router(net))
		return dismantle(net, err);
	if (net->is_leaving && !net->is_built) {
		net->sent_change = net->last_change;
		return 0;
	}
	if (net->state.router == 0)
		return error_set(err, -EAGAIN, "the managers have given this node no router address");
	int r = net->is_built ? 0 : build(net, err);
	if (r < 0 || (r = router_add_endpoints(&net->router, err)) < 0)
		return r;
	if (gathering_ms(net) == 0)
		write_rules(net);
	return 0;
}

/* Returns -EINPROGRESS until the change that was begun last has ended, and then its result. */
static int finish_change(struct net *net, struct error *err)
{
	int r = rule_writer_step(&net->writer, net->loop, net->router.namespace, err);
	if (r < 0 && r != -EINPROGRESS && !net->writer.is_whole) {
		log_warning("%s; writing all the rules again", err->message);
		net->rules.is_written = false;
		net->sent_change = net->written_change;
		return 0;
	}
	if (r == 0 && net->is_built && net->rules.is_written && !net->is_started)
		net->is_started = (r = start(net, err)) == 0;
	if (r == 0)
		net->written_change = net->sent_change;
	return r;
}

static uint64_t step_host(struct net *net)
{
	const struct host_link *link = &net->router.host_link;
	if (!needs_router(net))
		return host_side_step(&net->host, link, NULL, net->conditions);
	return link->router_end != 0 ? host_side_step(&net->host, link, &net->state.ports, net->conditions)
				     : STEP_NEVER;
}

static void reconcile(struct net *net)
{
	if (uv_now(net->loop) < net->retry_ms)
		return;
	struct error err;
	int r = finish_change(net, &err);
	if (r == 0 && net->is_started)
		conditions_clear(net->conditions, ROUTER_CONDITION);
	if (r == 0)
		r = begin_change(net, &err);
	if (r == 0)
		r = finish_change(net, &err);
	net->retry_ms = 0;
	if (r == 0)
		conditions_clear(net->conditions, ROUTER_CONDITION);
	if (r == 0 || r == -EINPROGRESS)
		return;
	conditions_set(net->conditions, ROUTER_CONDITION, "its networks are out of order: %s", err.message);
	net->is_built = net->is_started = false;
	net->sent_change = net->written_change;
	net->failed_change = net->last_change;
	net->failure = err;
	net->retry_ms = uv_now(net->loop) + RETRY_MS;
}

uint64_t net_settled_change(const struct net *net)
{
	return MAX(net->written_change, net->failed_change);
}

static void on_silence_changed(struct net *net, const id_array *sorted_routers)
{
	net_hurry_rules(net);
	virtual_ips_mark_routers(&net->state.virtual_ips, sorted_routers);
	port_index_mark_routers(&net->state.ports, sorted_routers);
	ARRAY_EACH(router, sorted_routers) {
		bool is_silent = net_state_is_silent(&net->state, (uint32_t)*router);
		log_info("the node with the router %s %s", ipv4_text((uint32_t)*router).text,
			 is_silent ? "does not answer" : "is no longer passed over");
		name_server_set_silent(&net->names, (uint32_t)*router, is_silent);
	}
}

static uint64_t watch_peers(struct net *net)
{
	AUTO_ARRAY id_array changed = { 0 };
	uint64_t wake_ms = peers_step(&net->state.peers, uv_now(net->loop), &changed);
	id_array_make_set(&changed);
	if (changed.count > 0)
		on_silence_changed(net, &changed);
	return wake_ms;
}

static uint64_t step_encryption(struct net *net)
{
	struct encryption *encryption = &net->router.encryption;
	uint64_t wake_ms = encryption_step(encryption);
	if (*encryption->fault.message)
		conditions_set(net->conditions, ENCRYPTION_CONDITION, "its encrypted networks reach no other node: %s",
			       encryption->fault.message);
	else
		conditions_clear(net->conditions, ENCRYPTION_CONDITION);
	return wake_ms;
}

static void tell_late_names(struct net *net)
{
	while (net->late_names.count > 0 && net->late_names.items[0].change <= net_settled_change(net)) {
		name_server_change_endpoint(&net->names, NULL,
					    net_state_endpoint(&net->state, net->late_names.items[0].key));
		ARRAY_REMOVE(&net->late_names, net->late_names.items);
	}
}

uint64_t net_step(struct net *net)
{
	uint64_t now_ms = uv_now(net->loop), settled = net_settled_change(net);
	uint64_t save_ms = saved_view_step(&net->view, net->loop, net->directory, &net->state);
	uint64_t ping_ms = watch_peers(net);
	reconcile(net);
	tell_late_names(net);
	uint64_t key_ms = step_encryption(net), host_ms = step_host(net);
	uint64_t names_ms = name_server_step(&net->names, net->is_built ? net->router.namespace : -1);
	/* Step again at once for the tasks that wait for a change which has just ended. */
	bool must_write = net->is_built && !net->rules.is_written && rule_writer_is_idle(&net->writer);
	if (net_settled_change(net) != settled || must_write)
		return 0;
	uint64_t retry_ms = net->retry_ms > 0 ? net->retry_ms - now_ms : STEP_NEVER;
	uint64_t rules_ms = MIN(retry_ms, gathering_ms(net) ?: STEP_NEVER);
	return MIN(MIN(MIN(ping_ms, host_ms), MIN(names_ms, key_ms)), MIN(save_ms, rules_ms));
}

bool net_is_idle(const struct net *net)
{
	return host_side_is_settled(&net->host) && rule_writer_is_idle(&net->writer) &&
	       !net->writer.conntrack.background;
}

void net_bind_helpers(const struct net *net, hwloc_const_bitmap_t cpus)
{
	pid_t helpers[] = { dns_child_pid(net->names.child), holder_pid(&net->host.ports.holder) };
	for (size_t i = 0; i < COUNT_OF(helpers); i++)
		if (helpers[i] != 0)
			cpuset_bind_thread(helpers[i], cpus);
}

static void check_router(struct net *net)
{
	virtual_ips_expire(&net->state.virtual_ips, uv_now(net->loop));
	if (!net->is_built || !net->is_started)
		return;
	const char *reason = router_check(&net->router);
	if (reason) {
		log_warning("building the router again, since %s", reason);
		net->is_built = false;
	} else if (rule_writer_was_overruled(&net->writer, net->router.namespace)) {
		log_warning("something has changed the router's rules; writing them again");
		net->rules.is_written = false;
	}
}

void net_check(struct net *net)
{
	check_router(net);
	host_side_check(&net->host, net->conditions);
	if (net->is_built && !host_link_is_whole(&net->router.host_link)) {
		log_warning("our link to the host, its address or its route was removed; restoring it");
		net->is_built = false;
	}
}
