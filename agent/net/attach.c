#include "agent/net/attach.h"

#include <unistd.h>

#include "agent/net/dns/answers.h"
#include "agent/net/dns/etc_files.h"
#include "agent/net/namespace.h"
#include "proto/base/files.h"
#include "proto/base/formats.h"
#include "proto/schema/record_file.h"

enum { DRAIN_MS = NAME_TTL_S * 1000 + 1000 };

void sandbox_clear(struct sandbox *sandbox)
{
	free(sandbox->namespace_path);
	free(sandbox->resolv_conf);
	free(sandbox->hosts);
}

void net_release_ports(struct net *net, uint64_t task, const struct service_spec *spec)
{
	if (!spec->networking)
		open_ports_cede(&net->host.ports, &net->state.ports, task, &spec->ports);
	if (net->host.ports.all)
		open_ports_follow(&net->host.ports, &net->state.ports, false, net->conditions);
}

static int add_member(struct net *net, uint64_t task, const struct task_network *network, struct member **ret,
		      struct error *err)
{
	net_detach(net, task);
	AUTO_FREE char *record = net_record_path(net, task);
	int r = directory_make(net->directory, err);
	if (r == 0)
		r = open_ports_claim(&net->host.ports, &network->ports, net->conditions, err);
	/* The record is read only while the task's namespace exists, which is made after it and ends at a reboot. */
	if (r < 0 || (r = record_file_save_unsynced(record, NET_FORMAT, &task_network_schema, network, err)) < 0)
		return r;
	*ret = net_state_add_member(&net->state, task, network);
	(*ret)->attach_change = ++net->last_change;
	net->members_have_changed = true;
	return 0;
}

static int plug_when_ready(struct net *net, const struct member *member, struct error *err)
{
	if (member->network.attachments.count == 0)
		return net_plug(net, member, err);
	if (member->encrypted != 0 && *net->router.encryption.fault.message)
		return error_set(err, -EIO, "%s", net->router.encryption.fault.message);
	if (net->written_change >= member->attach_change && net->is_started)
		return host_side_is_settled(&net->host) ? net_plug(net, member, err) : -EINPROGRESS;
	if (net->failed_change >= member->attach_change)
		return error_set(err, -EIO, "%s", net->failure.message);
	return -EINPROGRESS;
}

int net_attach(struct net *net, uint64_t task, const struct task_network *network, const char *hostname,
	       struct sandbox *ret, struct error *err)
{
	struct member *member = TABLE_FIND_ID(net->state.members, task);
	int r = member && member->attach_change != 0 ? 0 : add_member(net, task, network, &member, err);
	if (r == 0)
		r = plug_when_ready(net, member, err);
	if (r == 0)
		r = name_server_add_task(&net->names, member, net->router.namespace, err);
	if (r == -EINPROGRESS)
		return r;
	if (r < 0) {
		net_detach(net, task);
		return error_prefix(err, r, "setting up its network");
	}
	*ret = (struct sandbox){ net_namespace_path(net, task), task_resolv_conf(network),
				 task_hosts(member, hostname, net->router.host_link.host_end) };
	return 0;
}

/* Whether another task serves under this one's name. If none does, draining would only lengthen the outage. */
static bool has_other_replica(const struct net_state *state, const struct member *member)
{
	ARRAY_EACH(attachment, &member->network.attachments) {
		const struct endpoint *own = net_state_endpoint(state, attachment->address);
		if (own && (own->lingers || net_state_has_other_replica(state, own, true)))
			return true;
	}
	return false;
}

uint64_t net_drain(struct net *net, uint64_t task)
{
	struct member *member = TABLE_FIND_ID(net->state.members, task);
	if (!member)
		return 0;
	uint64_t now_ms = uv_now(net->loop);
	if (member->drained_ms == 0)
		member->drained_ms = now_ms + (has_other_replica(&net->state, member) ? DRAIN_MS : 0);
	bool is_draining = now_ms < member->drained_ms;
	if (is_draining != member->is_draining)
		net_state_member_changed(&net->state, member);
	member->is_draining = is_draining;
	if (is_draining)
		return member->drained_ms - now_ms;
	net_set_serving(net, task, false);
	return net_settled_change(net) >= member->withdraw_change ? 0 : STEP_NEVER;
}

void net_set_serving(struct net *net, uint64_t task, bool is_serving)
{
	struct member *member = TABLE_FIND_ID(net->state.members, task);
	if (!member || member->is_withdrawn != is_serving)
		return;
	member->is_withdrawn = !is_serving;
	member->withdraw_change = ++net->last_change;
	net_state_member_changed(&net->state, member);
	name_server_change_task(&net->names, member);
}

void net_detach(struct net *net, uint64_t task)
{
	open_ports_take_back(&net->host.ports, task);
	struct member *member = TABLE_FIND_ID(net->state.members, task);
	if (!member)
		return;
	if (net->is_built)
		router_unplug(&net->router, member);
	name_server_remove_task(&net->names, task);
	net_state_remove_member(&net->state, member);
	net->members_have_changed = true;
	net_hurry_rules(net);
	AUTO_FREE char *namespace = net_namespace_path(net, task);
	AUTO_FREE char *record = net_record_path(net, task);
	namespace_drop(namespace);
	unlink(record);
}
