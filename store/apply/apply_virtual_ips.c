/* Services' endpoint modes, and the allotting of their virtual IPs. None of it happens at cluster version 1. */
#include "store/apply/apply.h"
#include "store/state/networks.h"
#include "store/state/service_leases.h"

/* One command may concern thousands of services. */
enum { MOST_WARNINGS = 10 };

void apply_endpoint_mode(struct applying *applying, struct service_info *info, int mode, struct change *change)
{
	struct state *state = applying->state;
	struct service *service = &info->service;
	if (mode == ENDPOINT_UNSTATED || !cluster_is_at(state, CLUSTER_1_1))
		return;
	bool wanted_before = service_wants_virtual_ips(service, &state->cluster.settings);
	service->endpoint_mode = mode == ENDPOINT_DEFAULT ? ENDPOINT_UNSTATED : mode;
	if (wanted_before == service_wants_virtual_ips(service, &state->cluster.settings))
		return;
	service->index = state->index;
	apply_stamp(applying, &service->header);
	service_leases_trim(state, info);
	if (change->action != ACTION_UNCHANGED)
		return;
	change->action = ACTION_UPDATED;
	change->detail = xasprintf("endpoint mode %s", wanted_before ? "dnsrr" : "vip");
}

static void report_lack(struct applying *applying, const struct service *service, const struct network *network)
{
	ARRAY_PUSH(&applying->outcome->warnings,
		   xasprintf("%s has no virtual IP on %s, so its name gives its tasks there: %s has no address to "
			     "spare; make room and deploy or update it again, or give it endpoint_mode dnsrr",
			     service->name, network->name, network->subnet));
	apply_event(applying, "service", service->name, "has no virtual IP on %s: %s has no address to spare",
		    network->name, network->subnet);
}

void apply_virtual_ips(struct applying *applying, const service_list *services)
{
	struct state *state = applying->state;
	if (!cluster_is_at(state, CLUSTER_1_1))
		return;
	AUTO(virtual_ip_budget_clear) struct virtual_ip_budget budget = { 0 };
	size_t lacking = 0;
	ARRAY_EACH(each, services) {
		const struct service *service = &(*each)->service;
		const struct networking *networking = service_current(service)->spec.networking;
		if (!networking || service->removed || !service_wants_virtual_ips(service, &state->cluster.settings))
			continue;
		ARRAY_EACH(attachment, &networking->attachments) {
			struct network *network = state_network_named(state, attachment->network);
			if (!network || network->removed || service_virtual_ip(service, network->id) != 0)
				continue;
			if (virtual_ip_budget_take(&budget, state, network))
				virtual_ip_allot(state, *each, network);
			else if (lacking++ < MOST_WARNINGS)
				report_lack(applying, service, network);
		}
	}
	if (lacking > MOST_WARNINGS)
		ARRAY_PUSH(&applying->outcome->warnings,
			   xasprintf("%zu more virtual IPs are lacking; `ctl service inspect` shows which",
				     lacking - MOST_WARNINGS));
}

void apply_default_endpoint_mode(struct applying *applying)
{
	AUTO_ARRAY service_list services = { 0 };
	TABLE_EACH(service, applying->state->services) {
		if (service->service.endpoint_mode != ENDPOINT_UNSTATED)
			continue;
		service_leases_trim(applying->state, service);
		ARRAY_PUSH(&services, service);
	}
	apply_virtual_ips(applying, &services);
}
