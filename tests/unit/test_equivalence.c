/* Equivalence classes and shortlists give the same node as comparing all nodes, under random mixes of rules. */
#include "manager/scheduler/placer.h"
#include "proto/base/id.h"
#include "tests/unit/world.h"

enum { NODES = 24, SERVICES = 4, BINDINGS = 40, MANY_NODES = 64, BATCHES = 60 };

static uint64_t seed = 1;

static unsigned below(unsigned limit)
{
	return (unsigned)(id_next(&seed) % limit);
}

static const char *any_key(void)
{
	static const char *const keys[] = { HOSTNAME_LABEL, "zone", "rack", "serial" };
	return keys[below(COUNT_OF(keys))];
}

/* `serial` is unique where it is set, and like the others is missing here and there. */
static void add_nodes(unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		AUTO_FREE char *name = xasprintf("n%u", i);
		AUTO_BUFFER struct buffer labels = { 0 };
		const unsigned values[] = { below(3), below(7), i };
		const char *const keys[] = { "zone", "rack", "serial" };
		for (size_t key = 0; key < COUNT_OF(keys); key++) {
			if (below(8) > 0) {
				buffer_separate(&labels, ",");
				buffer_printf(&labels, "%s=%u", keys[key], values[key]);
			}
		}
		add_node(name, buffer_text(&labels));
		if (below(6) == 0)
			taint_node(name, "t:NoSchedule");
	}
}

static void write_peers(const char *verb, struct buffer *text)
{
	buffer_printf(text, "%s: [", verb);
	for (unsigned count = below(3); count > 0; count--) {
		unsigned peer = below(SERVICES), is_soft = below(4);
		buffer_printf(text, "{service: s_a%u, by: %s, soft: %s},", peer, any_key(), is_soft ? "true" : "false");
	}
	buffer_add_text(text, "],");
}

static void deploy_at_random(const char *name, const char *keys)
{
	AUTO_BUFFER struct buffer text = { 0 };
	unsigned replicas = below(12), memory = below(3);
	buffer_printf(&text,
		      "%s: {deploy: {replicas: %u, resources: {reservations: {memory: %uG}}, placement: {constraints: "
		      "[%s], preferences: [",
		      name, replicas, memory, *keys && below(4) == 0 ? "node.labels.rack!=2" : "");
	for (unsigned count = below(3) * below(2); count > 0; count--)
		buffer_printf(&text, "{spread: node.labels.%s},", any_key());
	buffer_printf(&text, "]}}, x-paddock: {%spacking: %s, spread: [", keys, below(4) == 0 ? "pack" : "spread");
	for (unsigned count = below(3); count > 0; count--) {
		unsigned skew = 1 + below(2), is_soft = below(2);
		buffer_printf(&text, "{by: %s, max_skew: %u, soft: %s},", any_key(), skew, is_soft ? "true" : "false");
	}
	buffer_add_text(&text, "],");
	write_peers("near", &text);
	write_peers("avoid", &text);
	if (below(3) == 0)
		buffer_printf(&text,
			      "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 7, "
			      "preference: {matchExpressions: [{key: rack, operator: Gt, values: ['%u']}]}}]}}",
			      2 + below(2));
	buffer_add_text(&text, "}}");
	assert_int_equal(deploy(buffer_text(&text)), 0);
}

static bool is_in_mask(void *mask, const struct candidate_node *candidate)
{
	return *(uint64_t *)mask >> candidate->index & 1;
}

static struct candidate_node *best_of_all(struct round *round, const struct profile *profile, uint64_t mask,
					  int64_t *ret_score)
{
	struct placer afresh;
	placer_open(&afresh, round, profile);
	AUTO_ARRAY ranked_array all = { 0 };
	placer_score_all(&afresh, &all);
	const struct ranked *best = NULL;
	ARRAY_EACH(ranked, &all)
		if (is_in_mask(&mask, ranked->candidate) && (!best || placer_compare(&afresh, ranked, best) < 0))
			best = ranked;
	placer_close(&afresh);
	*ret_score = best ? best->score : 0;
	return best ? best->candidate : NULL;
}

/* Returns how many choices it compared. */
static unsigned bind_and_compare(const struct profile *profile)
{
	struct round round = round_begin(&world.state, world.now_ms);
	struct placer placer;
	placer_open(&placer, &round, profile);
	unsigned bound = 0;
	for (; bound < BINDINGS; bound++) {
		int64_t score;
		uint64_t mask = id_next(&seed);
		assert_ptr_equal(placer_choose_among(&placer, is_in_mask, &mask),
				 best_of_all(&round, profile, mask, &score));
		struct candidate_node *expected = best_of_all(&round, profile, UINT64_MAX, &score),
				      *chosen = placer_choose(&placer);
		assert_ptr_equal(chosen, expected);
		if (!chosen)
			break;
		ARRAY_EACH(finalist, &placer.finalists)
			assert_true(finalist->candidate != chosen || finalist->score == score);
		SCOPED(binding, binding);
		binding = placer_bind(&placer, chosen, &(struct task){ 0 });
	}
	placer_close(&placer);
	round_end(&round);
	return bound;
}

static void equivalence_classes_choose_as_a_scan_of_every_node_does(void **state)
{
	add_nodes(NODES);
	unsigned compared = 0;
	for (int steps = 0; steps < 400; steps++) {
		if (steps == 300)
			taint_node("n3", "u:PreferNoSchedule");
		AUTO_FREE char *name = xasprintf("a%u", below(SERVICES));
		deploy_at_random(name, "");
		compared += bind_and_compare(service_profile(service_named(name)));
	}
	assert_true(compared > 5000);
}

/* Most random mixes have a score, so some steps have only hard rules. */
static void deploy_with_selectors(const char *name, bool only_hard_rules)
{
	static const char *const keys[] = { " ",
					    " ",
					    "nodeSelector: {zone: '1'},",
					    "tolerations: [{key: t, operator: Exists}],",
					    "tolerations: [{key: u, operator: Exists}],",
					    "cpus: {exclusive: 3},",
					    "cpus: {exclusive: 1}," };
	const char *own_keys = keys[below(COUNT_OF(keys))];
	if (!only_hard_rules) {
		deploy_at_random(name, own_keys);
		return;
	}
	unsigned replicas = below(8), memory = below(3), packs = below(2), peer = below(SERVICES);
	AUTO_FREE char *spread = below(2) ? xasprintf("spread: [{by: %s}],", any_key()) : xstrdup("");
	AUTO_FREE char *text =
		xasprintf("%s: {deploy: {replicas: %u, resources: {reservations: {memory: %uG}}}, "
			  "x-paddock: {%s%s packing: %s, avoid: [{service: s_a%u, by: %s}]}}",
			  name, replicas, memory, own_keys, spread, packs ? "pack" : "spread", peer, any_key());
	assert_int_equal(deploy(text), 0);
}

/* These differ in nothing but what they reserve, so each must get a load order for that. */
static void deploy_packing(const char *name)
{
	static const char *const asks[] = { "", "cpus: {exclusive: 2}", "cpus: {exclusive: 5}" };
	unsigned replicas = below(8), memory = 100 + 900 * (below(4) == 0), ask = below(COUNT_OF(asks));
	AUTO_FREE char *text = xasprintf("%s: {deploy: {replicas: %u, resources: {reservations: {memory: %uM}}}, "
					 "x-paddock: {packing: pack, %s}}",
					 name, replicas, memory, asks[ask]);
	assert_int_equal(deploy(text), 0);
}

struct booking {
	struct candidate_node *candidate;
	const struct profile *profile;
	struct binding binding;
};
typedef ARRAY(struct booking) booking_array;

static void book(struct round *round, const struct booking *booking, int delta)
{
	round_book(round, &round->candidates.items[booking->candidate->index],
		   &(struct task){ .state = TASK_ASSIGNED, .held = (struct holdings *)&booking->binding.held },
		   booking->profile, delta);
}

/* It compares every node in a round of its own, which shares no grouping or sum with the one under test. */
static uint64_t best_after(const booking_array *bookings, const struct profile *profile, int64_t *ret_score)
{
	AUTO(round_end) struct round round = round_begin(&world.state, world.now_ms);
	ARRAY_EACH(booking, bookings)
		book(&round, booking, +1);
	const struct candidate_node *best = best_of_all(&round, profile, UINT64_MAX, ret_score);
	return best ? best->id : 0;
}

struct shortlist_counts {
	unsigned all, scored, packed;
};

static void place_small_batch(struct round *round, const struct profile *profile, booking_array *bookings,
			      struct shortlist_counts *counts)
{
	AUTO(placer_close) struct placer placer;
	placer_open(&placer, round, profile);
	for (unsigned left = 1 + below(3); left > 0; left--) {
		int64_t score;
		uint64_t shortlists = round->shortlists;
		struct candidate_node *chosen = placer_choose(&placer);
		assert_int_equal(chosen ? chosen->id : 0, best_after(bookings, profile, &score));
		if (!chosen)
			return;
		ARRAY_EACH(finalist, &placer.finalists)
			assert_true(finalist->candidate != chosen || finalist->score == score);
		bool is_shortlisted = round->shortlists > shortlists;
		counts->all += is_shortlisted;
		counts->scored += is_shortlisted && placer.has_scores;
		counts->packed += is_shortlisted && placer.packs;
		ARRAY_PUSH(bookings,
			   ((struct booking){ chosen, profile, placer_bind(&placer, chosen, &(struct task){ 0 }) }));
	}
}

/* Tasks leave too, as victims do, so that nodes move both ways in the shared heaps. */
static void place_small_batches(struct shortlist_counts *counts)
{
	AUTO(round_end) struct round round = round_begin(&world.state, world.now_ms);
	AUTO_ARRAY booking_array bookings = { 0 };
	for (unsigned batch = 0; batch < BATCHES; batch++) {
		AUTO_FREE char *name = xasprintf("a%u", below(SERVICES));
		place_small_batch(&round, service_profile(service_named(name)), &bookings, counts);
		if (bookings.count == 0 || below(2))
			continue;
		struct booking *leaving = &bookings.items[below((unsigned)bookings.count)];
		book(&round, leaving, -1);
		schema_clear(&binding_schema, &leaving->binding);
		ARRAY_REMOVE(&bookings, leaving);
	}
	ARRAY_EACH(booking, &bookings)
		schema_clear(&binding_schema, &booking->binding);
}

static void shortlists_choose_as_a_scan_of_every_node_does(void **state)
{
	add_nodes(MANY_NODES);
	set_availability("n5", AVAILABILITY_PAUSE);
	set_availability("n6", AVAILABILITY_DRAIN);
	struct shortlist_counts counts = { 0 };
	for (int step = 0; step < 90; step++) {
		if (step == 20)
			lose_node("n1");
		if (step == 70)
			taint_node("n3", "u:PreferNoSchedule");
		for (unsigned i = 0; i < SERVICES; i++) {
			AUTO_FREE char *name = xasprintf("a%u", i);
			if (step % 10 == 1)
				deploy_packing(name);
			else
				deploy_with_selectors(name, step % 3 == 0);
		}
		place_small_batches(&counts);
	}
	assert_true(counts.scored > 500 && counts.packed > 200 && counts.all - counts.scored > 100);
}

static void assert_binds_all_or_none(const struct plan *plan)
{
	assert_true(plan->bindings.count == 0 || plan->bindings.count == 2000);
}

/* Without shortlists each of these would be checked against every node, and the round's budget would end it early. */
static void many_small_services_with_rules_are_placed_in_one_round(void **state)
{
	for (unsigned i = 0; i < 1000; i++) {
		AUTO_FREE char *name = xasprintf("n%u", i);
		add_node(name, i % 2 ? "zone=a" : "zone=b");
	}
	AUTO_BUFFER struct buffer services = { 0 };
	for (unsigned i = 0; i < 1000; i++)
		buffer_printf(
			&services,
			"a%u: {deploy: {replicas: 2}, x-paddock: {spread: [{by: zone, soft: true}], avoid: [a%u]}},", i,
			i ^ 1);
	world.before_plan = assert_binds_all_or_none;
	assert_int_equal(deploy(buffer_text(&services)), 0);
	assert_int_equal(service_named("a999")->serving, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = { WORLD_TEST(equivalence_classes_choose_as_a_scan_of_every_node_does),
					    WORLD_TEST(shortlists_choose_as_a_scan_of_every_node_does),
					    WORLD_TEST(many_small_services_with_rules_are_placed_in_one_round) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
