#include "manager/scheduler/round.h"

struct round round_begin(const struct state *state, uint64_t wall_ms)
{
	struct round round = { state, wall_ms };
	TABLE_EACH(info, state->nodes)
		ARRAY_PUSH(&round.sites, ((struct site){ round.sites.count, info, &info->node, &info->usage }));
	return round;
}

void round_end(struct round *round)
{
	ARRAY_EACH(site, &round->sites)
		usage_clear(&site->planned);
	array_clear(&round->sites);
	TABLE_EACH(domains, round->domains) {
		free(domains->of_site);
		array_clear(&domains->names);
	}
	TABLE_FREE(round->domains);
}

struct known_domain {
	int index;
	UT_hash_handle hh;
};

static void group_sites(const struct round *round, struct domains *domains)
{
	struct known_domain *known = NULL, *domain;
	ARRAY_EACH(site, &round->sites) {
		const char *name = node_domain(site->node, domains->by);
		domains->of_site[site->index] = NO_DOMAIN;
		if (!name)
			continue;
		HASH_FIND_STR(known, name, domain);
		if (!domain) {
			domain = NEW(struct known_domain);
			domain->index = (int)domains->names.count;
			ARRAY_PUSH(&domains->names, name);
			HASH_ADD_KEYPTR(hh, known, name, strlen(name), domain);
		}
		domains->of_site[site->index] = domain->index;
	}
	TABLE_FREE(known);
}

const struct domains *round_domains(struct round *round, const char *by)
{
	struct domains *domains;
	HASH_FIND_STR(round->domains, by, domains);
	if (!domains) {
		domains = NEW(struct domains);
		*domains = (struct domains){ by, xcalloc(round->sites.count, sizeof(int)) };
		group_sites(round, domains);
		HASH_ADD_KEYPTR(hh, round->domains, by, strlen(by), domains);
	}
	return domains;
}

void site_book(struct site *site, const struct task *task, const struct service_spec *spec)
{
	if (site->usage != &site->planned)
		usage_copy(&site->planned, site->usage);
	site->usage = &site->planned;
	usage_count(&site->planned, task, spec, +1);
}
