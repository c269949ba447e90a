#include "agent/description.h"

#include "agent/container/support.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

#define KEY_CONDITION "network-key"

static void note_condition(struct agent *agent, const char *name, const struct buffer *message)
{
	if (message->size > 0)
		conditions_set(&agent->conditions, name, "%s", buffer_text(message));
	else
		conditions_clear(&agent->conditions, name);
}

static int describe(struct agent *agent, bool is_again, struct node_description *ret, struct error *err)
{
	const struct agent_options *options = agent->options;
	struct offer offer = options->offer;
	offer.is_lenient = is_again;
	offer.cleared_cpus = agent->tuner.taken;
	int r = node_discover(&offer, &agent->devices, ret, err);
	if (r < 0)
		return r;
	note_condition(agent, "device-missing", &agent->devices.missing);
	note_condition(agent, "cdi-invalid", &agent->devices.bad_files);
	labels_set_all(&ret->labels, &options->labels);
	ARRAY_EACH(resource, &options->resources)
		schema_copy(&offered_resource_schema, ARRAY_ADD(&ret->resources), resource);
	text_replace(&ret->address, is_again ? agent->description.address : options->advertise);
	ret->enforcement = agent->cgroups.enforcement;
	ret->limits_hugepages = agent->cgroups.limits_hugepages;
	ret->does_networks = !agent->networks_fault;
	ret->networks_fault = agent->networks_fault ? xstrdup(agent->networks_fault) : NULL;
	if (is_again && agent->description.network_key)
		ret->network_key = xstrdup(agent->description.network_key);
	struct error why_not;
	ret->runs_containers = containers_check_support(&agent->cgroups, &why_not) == 0;
	ret->allows_privileged = options->allows_privileged;
	tuner_describe(&agent->tuner, ret);
	ret->core_sched = (int)node_probe_cookies(ret);
	conditions_describe(&agent->conditions, ret);
	return node_description_check(ret, err);
}

static void warn_of_isolated(const struct agent *agent)
{
	AUTO_CPUSET hwloc_bitmap_t isolated = description_cpus(&agent->description, CPU_ISOLATED);
	AUTO_FREE char *list = cpuset_text(isolated);
	if (*list)
		log_warning("offering the isolated CPUs %s; the kernel does not balance threads over them, so tasks "
			    "must pin their own",
			    list);
	else if (agent->options->offer.offered_isolated)
		log_warning("--offer-isolated offers nothing: no CPU of this node is isolated by isolcpus= and not "
			    "reserved");
}

/*
 * A probe that times out, as on a busy machine that is loading its modules at boot, shows no lasting fault. If there is
 * one, the rules fail later and the node gets a condition.
 */
static void probe_networks(struct agent *agent)
{
	struct error fault;
	int r = net_probe(&fault);
	if (r == -ETIMEDOUT)
		log_warning("assuming that this node can do networks: %s", fault.message);
	else if (r < 0)
		agent->networks_fault = xstrdup(fault.message);
	agent->can_encrypt = !agent->networks_fault && encryption_probe(&fault) == 0;
}

int description_open(struct agent *agent, struct error *err)
{
	struct error why_not;
	cgroups_open(&agent->cgroups, identity_principal(&agent->identity).id, &why_not);
	probe_networks(agent);
	agent->devices = (struct device_sources){ agent->options->devices, { agent->options->cdi_directories } };
	agent->fingerprint = node_fingerprint(&agent->devices);
	int r = describe(agent, false, &agent->description, err);
	if (r < 0)
		return r;
	if (agent->cgroups.enforcement == ENFORCEMENT_AFFINITY)
		log_warning("using CPU affinity alone, and taking no tasks with limits: %s", why_not.message);
	warn_of_isolated(agent);
	return 0;
}

void description_follow_host(struct agent *agent)
{
	AUTO_FREE char *fingerprint = node_fingerprint(&agent->devices);
	if (text_equal(fingerprint, agent->fingerprint))
		return;
	SCOPED(node_description, now);
	struct error err;
	int r = describe(agent, true, &now, &err);
	text_replace(&agent->fingerprint, fingerprint);
	if (r < 0)
		log_warning("this machine has changed, and cannot be read again: %s", err.message);
	if (r < 0 || schema_equal(&node_description_schema, &now, &agent->description))
		return;
	struct node_description before = agent->description;
	agent->description = now;
	now = before;
	log_info("this machine has changed; it now has %zu CPU%s and offers %zu device%s",
		 agent->description.cpus.count, plural(agent->description.cpus.count), agent->description.devices.count,
		 plural(agent->description.devices.count));
	cgroups_refresh(&agent->cgroups);
	agent->runner.machine_has_changed = true;
	uplink_describe(&agent->uplink);
}

void description_follow_certificate(struct agent *agent)
{
	struct encryption *encryption = &agent->net.router.encryption;
	uint64_t expires_ms = agent->tls->validity.expires_ms;
	if (!agent->can_encrypt || encryption->key.certificate_expires_ms == expires_ms)
		return;
	if (encryption_has_absent_peer(encryption)) {
		conditions_set(&agent->conditions, KEY_CONDITION,
			       "it keeps its old network key while a node that is down still answers; "
			       "bring that node's agent back, or remove the node");
		return;
	}
	struct error err;
	if (network_key_renew(&encryption->key, agent->data_dir, agent->net.router.node, expires_ms, &err) < 0) {
		conditions_set(&agent->conditions, KEY_CONDITION, "it cannot make a new network key: %s", err.message);
		return;
	}
	conditions_clear(&agent->conditions, KEY_CONDITION);
	text_replace(&agent->description.network_key, encryption->key.public_key);
	uplink_describe(&agent->uplink);
}

int description_load_key(struct agent *agent, struct error *err)
{
	struct network_key *key = &agent->net.router.encryption.key;
	int r = agent->can_encrypt ? network_key_load(key, agent->data_dir, agent->net.router.node, err) : 0;
	if (key->public_key)
		text_replace(&agent->description.network_key, key->public_key);
	else if (r == 0)
		description_follow_certificate(agent);
	return r;
}
