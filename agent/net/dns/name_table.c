#include "agent/net/dns/name_table.h"

#include "agent/net/standing.h"
#include "proto/base/id.h"
#include "proto/base/text.h"

#define TASKS_PREFIX "tasks."

struct named_endpoint {
	struct endpoint endpoint;
	char *stack;
	UT_hash_handle hh;
};
typedef ARRAY(const struct endpoint *) endpoint_refs;

/* The endpoints of one stack that have a name. */
struct claim {
	char *stack;
	endpoint_refs services; /* virtual endpoints */
	endpoint_refs replicas; /* tasks that have it as their service's name */
	endpoint_refs hosts;    /* tasks that have it as their own */
};

/* A name on one network. */
struct known_name {
	char *key;
	char *network_name; /* NULL under a manager of release 1.0.0 */
	ARRAY(struct claim) claims;
	UT_hash_handle hh;
};

static char *name_key(uint64_t network, const char *name)
{
	char *key = xasprintf("%s %s", id_text(network).text, name);
	text_to_lower(key);
	return key;
}

static struct known_name *find_name(const struct name_table *table, uint64_t network, const char *name)
{
	AUTO_FREE char *key = name_key(network, name);
	struct known_name *known;
	HASH_FIND_STR(table->names, key, known);
	return known;
}

static struct claim *find_claim(const struct known_name *known, const char *stack)
{
	ARRAY_EACH(claim, &known->claims)
		if (text_equal(claim->stack, stack))
			return claim;
	return NULL;
}

/* A manager of release 1.0.0 names no stack, but a stack's service has the names STACK_NAME and NAME, in that order. */
static char *stack_of(const struct endpoint *endpoint)
{
	if (endpoint->stack || endpoint->network_name || endpoint->names.count < 2)
		return xstrdup(text_or(endpoint->stack, ""));
	const char *whole = endpoint->names.items[0], *alias = endpoint->names.items[1];
	size_t length = strlen(whole) > strlen(alias) ? strlen(whole) - strlen(alias) - 1 : 0;
	return xstrndup(whole, whole[length] == '_' && text_equal(whole + length + 1, alias) ? length : 0);
}

static endpoint_refs *holders(struct claim *claim, const struct endpoint *endpoint, bool is_own_name)
{
	return is_own_name ? &claim->hosts : endpoint->is_virtual ? &claim->services : &claim->replicas;
}

static void add_name(struct name_table *table, const struct named_endpoint *named, const char *name, bool is_own_name)
{
	const struct endpoint *endpoint = &named->endpoint;
	struct known_name *known = find_name(table, endpoint->network, name);
	if (!known) {
		known = NEW(struct known_name);
		known->key = name_key(endpoint->network, name);
		HASH_ADD_KEYPTR(hh, table->names, known->key, strlen(known->key), known);
	}
	if (endpoint->network_name)
		text_replace(&known->network_name, endpoint->network_name);
	struct claim *claim = find_claim(known, named->stack) ?: ARRAY_ADD(&known->claims);
	claim->stack = claim->stack ?: xstrdup(named->stack);
	endpoint_refs *refs = holders(claim, endpoint, is_own_name);
	*(const struct endpoint **)array_add(refs, sizeof(void *)) = endpoint;
}

static bool has_lost(const struct asker *asker, const char *name)
{
	ARRAY_EACH(lost, &asker->lost_names)
		if (strcasecmp(*lost, name) == 0)
			return true;
	return false;
}

static void note_loss(struct name_table *table, const struct named_endpoint *named, const char *name)
{
	TABLE_EACH(asker, table->askers)
		if (*named->stack && text_equal(asker->stack, named->stack) && !has_lost(asker, name))
			ARRAY_EACH(attachment, &asker->network.attachments)
				if (attachment->network == named->endpoint.network)
					ARRAY_PUSH(&asker->lost_names, xstrdup(name));
}

static void remove_name(struct name_table *table, const struct named_endpoint *named, const char *name,
			bool is_own_name)
{
	struct known_name *known = find_name(table, named->endpoint.network, name);
	assert(known);
	struct claim *claim = find_claim(known, named->stack);
	assert(claim);
	endpoint_refs *refs = holders(claim, &named->endpoint, is_own_name);
	ARRAY_EACH(ref, refs) {
		if (*ref == &named->endpoint) {
			array_remove(refs, ref, sizeof(void *));
			break;
		}
	}
	if (claim->services.count + claim->replicas.count + claim->hosts.count > 0)
		return;
	if (!is_own_name)
		note_loss(table, named, name);
	free(claim->stack);
	array_clear(&claim->services);
	array_clear(&claim->replicas);
	array_clear(&claim->hosts);
	ARRAY_REMOVE(&known->claims, claim);
	if (known->claims.count > 0)
		return;
	TABLE_DELETE(table->names, known);
	array_clear(&known->claims);
	free(known->key);
	free(known->network_name);
	free(known);
}

static void learn_stack(struct asker *asker, const struct named_endpoint *named)
{
	if (asker && named && named->endpoint.task == asker->task && text_is_empty(asker->stack))
		text_replace(&asker->stack, named->stack);
}

void name_table_remove(struct name_table *table, uint64_t key)
{
	struct named_endpoint *named = TABLE_FIND_ID(table->endpoints, key);
	if (!named)
		return;
	ARRAY_EACH(name, &named->endpoint.task_names)
		remove_name(table, named, *name, true);
	ARRAY_EACH(name, &named->endpoint.names)
		remove_name(table, named, *name, false);
	TABLE_DELETE(table->endpoints, named);
	schema_clear(&endpoint_schema, &named->endpoint);
	free(named->stack);
	free(named);
}

void name_table_put(struct name_table *table, const struct endpoint *endpoint)
{
	name_table_remove(table, endpoint->key);
	struct named_endpoint *named = NEW(struct named_endpoint);
	schema_copy(&endpoint_schema, &named->endpoint, endpoint);
	named->stack = stack_of(endpoint);
	TABLE_ADD_ID(table->endpoints, endpoint.key, named);
	ARRAY_EACH(name, &endpoint->names)
		add_name(table, named, *name, false);
	ARRAY_EACH(name, &endpoint->task_names)
		add_name(table, named, *name, true);
	learn_stack(TABLE_FIND_ID(table->askers, endpoint->task), named);
}

struct asker *name_table_add_asker(struct name_table *table, uint64_t task, const struct task_network *network)
{
	struct asker *asker = NEW(struct asker);
	asker->task = task;
	schema_copy(&task_network_schema, &asker->network, network);
	TABLE_ADD_ID(table->askers, task, asker);
	ARRAY_EACH(attachment, &network->attachments)
		learn_stack(asker, TABLE_FIND_ID(table->endpoints, attachment->address));
	return asker;
}

void name_table_remove_asker(struct name_table *table, struct asker *asker)
{
	TABLE_DELETE(table->askers, asker);
	schema_clear(&task_network_schema, &asker->network);
	string_array_clear(&asker->lost_names);
	free(asker->stack);
	free(asker);
}

void name_table_clear(struct name_table *table)
{
	TABLE_EACH(asker, table->askers)
		name_table_remove_asker(table, asker);
	TABLE_EACH(named, table->endpoints)
		name_table_remove(table, named->endpoint.key);
	array_clear(&table->silent_routers);
}

/* One way to read a name: as [tasks.]NAME[.NETWORK]. */
struct reading {
	const char *name, *network;
	bool wants_tasks;
};

struct choice {
	const struct claim *claim;
	unsigned rank; /* the lowest wins */
	bool is_own, is_contested;
};

static bool is_service(const struct claim *claim)
{
	return claim->services.count + claim->replicas.count > 0;
}

static const struct endpoint *first_holder(const struct claim *claim)
{
	if (!is_service(claim))
		return claim->hosts.items[0];
	return claim->services.count > 0 ? claim->services.items[0] : claim->replicas.items[0];
}

static const char *service_of(const struct claim *claim)
{
	const string_array *names = &first_holder(claim)->names;
	return names->count > 0 ? names->items[0] : NULL;
}

static size_t count_serving(const struct claim *claim)
{
	size_t count = 0;
	ARRAY_EACH(task, &claim->replicas)
		count += (*task)->serving;
	return count;
}

static bool has_replica(const struct claim *claim, uint64_t task)
{
	ARRAY_EACH(replica, &claim->replicas)
		if ((*replica)->task == task)
			return true;
	return false;
}

/* A replica on both networks does not count, since the news that it serves comes for one network at a time. */
static bool is_served_only_on(const struct claim *claim, const struct claim *other)
{
	if (count_serving(other) == 0)
		ARRAY_EACH(replica, &claim->replicas)
			if ((*replica)->serving && !has_replica(other, (*replica)->task))
				return true;
	return false;
}

/*
 * An encrypted network is better than a plain one. While an update adds a network to a service or takes one away, only
 * some of its replicas are on that one.
 */
static bool is_better_network(const struct claim *claim, const struct claim *other)
{
	if (!text_equal(service_of(claim), service_of(other)))
		return false;
	bool is_encrypted = first_holder(claim)->is_encrypted;
	if (is_encrypted == first_holder(other)->is_encrypted)
		return count_serving(claim) > count_serving(other);
	return is_encrypted ? !is_served_only_on(other, claim) : is_served_only_on(claim, other);
}

/*
 * Weighs the claims on one network. The asker's own stack wins, then a service over a host name, then a network where
 * only one stack has the name. Health chooses only among one service's networks, so that a name never changes
 * stacks while a service restarts.
 */
static void weigh(const struct known_name *known, const struct asker *asker, bool wants_tasks, struct choice *best)
{
	const struct claim *here = NULL;
	ARRAY_EACH(claim, &known->claims) {
		if (wants_tasks && !is_service(claim))
			continue;
		bool is_own = asker->stack && text_equal(claim->stack, asker->stack);
		unsigned rank = (is_own ? 0 : 4) + (is_service(claim) ? 0 : 2) + (!is_own && known->claims.count > 1);
		best->is_contested |= best->claim && !text_equal(best->claim->stack, claim->stack);
		bool wins_tie = here && rank == best->rank && strcmp(claim->stack, here->stack) < 0;
		if (!best->claim || rank < best->rank || wins_tie) {
			best->claim = here = claim;
			best->rank = rank;
			best->is_own = is_own;
		} else if (rank == best->rank && is_better_network(claim, best->claim)) {
			best->claim = claim;
		}
	}
}

/* Adds the tasks that are serving and have the best standing. */
static void add_serving(const struct name_table *table, const endpoint_refs *tasks, bool only_without_virtual_ip,
			id_array *addresses)
{
	size_t before = addresses->count;
	for (enum standing wanted = STANDING_GOOD; wanted < STANDING_LOST && addresses->count == before; wanted++)
		ARRAY_EACH(task, tasks)
			if ((*task)->serving && !(only_without_virtual_ip && (*task)->virtual_ip != 0) &&
			    standing_of((*task)->node_is_down, id_set_has(&table->silent_routers, (*task)->router)) ==
				    wanted)
				ARRAY_PUSH(addresses, (*task)->key);
}

static void add_addresses(const struct name_table *table, const struct claim *claim, bool wants_tasks,
			  id_array *addresses)
{
	size_t before = addresses->count;
	if (!is_service(claim)) {
		/* A task has its own names before it is healthy, since peers may need each other to become so. */
		add_serving(table, &claim->hosts, false, addresses);
		if (addresses->count == before)
			ARRAY_EACH(task, &claim->hosts)
				ARRAY_PUSH(addresses, (*task)->key);
		return;
	}
	ARRAY_EACH(service, &claim->services)
		if (!wants_tasks && key_is_address((*service)->key))
			ARRAY_PUSH(addresses, (*service)->key);
	/* Services that share an alias may differ in whether they have a virtual IP. */
	size_t virtual_ips = addresses->count - before;
	if (virtual_ips == 0 || virtual_ips < claim->services.count)
		add_serving(table, &claim->replicas, virtual_ips > 0, addresses);
}

/*
 * Adds the tasks that are in the asker's gang, healthy or not, since members may need each other to become so. Returns
 * whether there are any.
 */
static bool add_gang_members(const struct name_table *table, const struct asker *asker, const struct claim *claim,
			     id_array *addresses)
{
	uint64_t address = asker->network.attachments.items[0].address;
	const struct named_endpoint *self = TABLE_FIND_ID(table->endpoints, address);
	size_t before = addresses->count;
	if (self && self->endpoint.gang)
		ARRAY_EACH(task, &claim->replicas)
			if (text_equal((*task)->gang, self->endpoint.gang))
				ARRAY_PUSH(addresses, (*task)->key);
	return addresses->count > before;
}

static enum name_verdict resolve_reading(const struct name_table *table, const struct asker *asker,
					 struct reading reading, id_array *addresses)
{
	struct choice best = { 0 };
	ARRAY_EACH(attachment, &asker->network.attachments) {
		const struct known_name *known = find_name(table, attachment->network, reading.name);
		if (known && (!reading.network ||
			      (known->network_name && strcasecmp(known->network_name, reading.network) == 0)))
			weigh(known, asker, reading.wants_tasks, &best);
	}
	if (!best.claim)
		return NAME_IS_OUTSIDE;
	if (best.is_contested && !asker->stack)
		return NAME_IS_UNDECIDED;
	if (add_gang_members(table, asker, best.claim, addresses))
		return NAME_IS_OURS;
	if (best.is_own || reading.network || !has_lost(asker, reading.name))
		add_addresses(table, best.claim, reading.wants_tasks, addresses);
	return NAME_IS_OURS;
}

static const char *follow_link(const struct asker *asker, const char *name)
{
	ARRAY_EACH(link, &asker->network.options.links)
		if (strcasecmp(link->key, name) == 0)
			return link->value;
	return name;
}

/* Names and networks may both have dots in them. Like Docker, try the whole name, and then each split from the right.
 */
enum name_verdict name_table_resolve(const struct name_table *table, const struct asker *asker, const char *name,
				     id_array *addresses)
{
	name = follow_link(asker, name);
	AUTO_FREE char *front = xstrdup(name);
	for (const char *network = NULL;;) {
		enum name_verdict verdict =
			resolve_reading(table, asker, (struct reading){ front, network }, addresses);
		if (verdict == NAME_IS_OUTSIDE && strncasecmp(front, TASKS_PREFIX, strlen(TASKS_PREFIX)) == 0)
			verdict = resolve_reading(table, asker,
						  (struct reading){ front + strlen(TASKS_PREFIX), network, true },
						  addresses);
		char *dot = strrchr(front, '.');
		if (verdict != NAME_IS_OUTSIDE || !dot)
			return verdict;
		*dot = '\0';
		network = name + (dot - front) + 1;
	}
}

char *name_table_reverse(const struct name_table *table, const struct asker *asker, uint32_t address)
{
	const struct named_endpoint *named = TABLE_FIND_ID(table->endpoints, address);
	if (!named || !attachments_cover(&asker->network, address))
		return NULL;
	const struct endpoint *endpoint = &named->endpoint;
	const string_array *names = endpoint->task_names.count > 0 ? &endpoint->task_names : &endpoint->names;
	if (names->count == 0)
		return NULL;
	return endpoint->network_name ? xasprintf("%s.%s", names->items[0], endpoint->network_name)
				      : xstrdup(names->items[0]);
}

bool attachments_cover(const struct task_network *network, uint32_t address)
{
	ARRAY_EACH(attachment, &network->attachments)
		if (subnets_overlap(attachment_subnet(attachment), (struct subnet){ address, 32 }))
			return true;
	return false;
}

bool asker_is_sealed(const struct asker *asker)
{
	ARRAY_EACH(attachment, &asker->network.attachments)
		if (!attachment->internal)
			return false;
	return true;
}
