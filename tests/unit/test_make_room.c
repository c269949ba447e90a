/* `service make-room`: its plans against brute force, and what comes of carrying them out. */
#include "manager/scheduler/make_room.h"
#include "manager/views/progress.h"
#include "proto/base/id.h"
#include "tests/unit/gpu_world.h"

enum { CASES = 100, MOST_TASKS = 6, MOST_BINS = 4, BIN_GPUS = 4 };

static struct error refusal;
static id_array kept_up; /* services that must always have all their replicas */

static void assert_none_dips(const struct plan *plan)
{
	ARRAY_EACH(id, &kept_up)
		assert_true(state_service(&world.state, *id)->serving >=
			    state_service(&world.state, *id)->service.replicas);
}

/* Plans the moves and lets them finish. Returns their number, or -1 if the plan is refused. */
static int make_room(const char *service)
{
	SCOPED(room_plan, plan);
	if (make_room_plan(&world.state, service_named(service), world.now_ms, &plan, &refusal) < 0)
		return -1;
	assert_false(plan.is_cut_short);
	TABLE_EACH(each, world.state.services)
		if (each->waiting == 0 && !each->service.removed && each->serving > 0)
			ARRAY_PUSH(&kept_up, each->service.id);
	world.after_plan = assert_none_dips;
	assert_int_equal(run(OP_MAKE_ROOM, &plan), 0);
	for (size_t i = 0; i < 2 * plan.moves.count + 1; i++) {
		pass_ms(5000);
		change_leader();
		/* No task loses the room that is held for it. */
		ARRAY_EACH(place, &plan.places)
			assert_true(state_task(&world.state, place->task)->task.state != TASK_PENDING ||
				    state_task(&world.state, place->task)->task.nominated_node == place->node);
	}
	array_clear(&kept_up);
	return (int)plan.moves.count;
}

static void one_move_frees_a_whole_node(void **unused)
{
	add_gpu_nodes(4, 4);
	for (char name[] = "a"; *name <= 'd'; ++*name)
		deploy_gpus(name, 1, 1, "");
	deploy_gpus("large", 1, 4, "");
	assert_layout("large", "0 0 0 0");
	assert_int_equal(make_room("large"), 1);
	assert_layout("large", "1 0 0 0");
	assert_int_equal(make_room("large"), 0);
}

static void a_task_moves_between_the_numa_nodes_of_one_machine(void **unused)
{
	add_gpu_nodes(1, 8);
	deploy_gpus("small", 2, 1, "numa: single");
	deploy_gpus("large", 1, 4, "numa: single");
	assert_layout("large", "0");
	assert_int_equal(make_room("large"), 1);
	assert_layout("large", "1");
	assert_string_equal(task_held(&task_in("small", 1)->task)->mems, task_held(&task_in("small", 2)->task)->mems);
}

static void exclusive_cpus_are_defragmented_too(void **unused)
{
	add_gpu_nodes(1, 0);
	deploy("a: {x-paddock: {cpus: {exclusive: 2}}}, filler: {x-paddock: {cpus: {exclusive: 6}}}");
	deploy("b: {x-paddock: {cpus: {exclusive: 2}}}");
	scale("filler", 0);
	deploy("large: {x-paddock: {cpus: {exclusive: 8}, numa: single}}");
	assert_layout("large", "0");
	assert_int_equal(make_room("large"), 1);
	assert_layout("large", "1");
}

static void run_containers(struct node_description *machine)
{
	machine->runs_containers = machine->does_networks = true;
}

static void tasks_that_cannot_start_first_stay(void **unused)
{
	add_gpu_nodes(3, 4);
	TABLE_EACH(node, world.state.nodes)
		redescribe_node(node->node.name, run_containers);
	deploy("db: {runtime: runc, image: db, volumes: [{type: volume, source: data, target: /data}],"
	       "  x-paddock: {devices: {" GPU ": 1}}}}\nvolumes: {data: {}");
	deploy("job: {deploy: {mode: replicated-job}, x-paddock: {devices: {" GPU ": 1}}}");
	run(OP_TEAM_PUT, &(struct team_put){ "t", false, { &(struct amount){ GPU, 1 }, 1 } });
	world.stack = world.team = "t";
	deploy_gpus("web", 1, 1, "");
	world.stack = world.team = NULL;
	deploy_gpus("large", 1, 4, "");
	assert_int_equal(make_room("large"), -1);
	assert_contains(refusal.message, "1 with a volume, 1 of jobs, gangs or global services, 1 with no quota");
	run(OP_TEAM_PUT, &(struct team_put){ "t", true, { &(struct amount){ GPU, 2 }, 1 } });
	assert_int_equal(make_room("large"), 1);
	assert_layout("large", "0 0 1");
}

static void a_task_on_another_node_moves_if_a_rule_asks_for_it(void **unused)
{
	add_node("a1", "zone=a");
	add_node("a2", "zone=a,disk=ssd");
	add_node("b1", "zone=b");
	deploy("noisy: {}");
	deploy("db: {x-paddock: {nodeSelector: {disk: ssd}, avoid: [{service: s_noisy, by: zone}]}}");
	assert_int_equal(make_room("db"), 1);
	assert_layout("noisy", "0 0 1");
	assert_layout("db", "0 1 0");
}

static void moves_get_past_room_that_is_held_for_the_waiting_task(void **unused)
{
	run(OP_CLUSTER_UPDATE, &(struct cluster_settings){ .defaults = DEFAULTS_1_1 });
	add_gpu_nodes(1, 8);
	deploy_gpus("small", 2, 1, "numa: single");
	deploy_gpus("large", 1, 4, "numa: single, priority: 1, preempt: false");
	assert_int_equal(make_room("large"), 1);
	assert_layout("large", "1");
}

static void begin_moves(const char *service)
{
	SCOPED(room_plan, plan);
	assert_works(make_room_plan(&world.state, service_named(service), world.now_ms, &plan, &err));
	assert_int_equal(run(OP_MAKE_ROOM, &plan), 0);
}

static void assert_phase(const char *service, enum progress_phase phase)
{
	SCOPED(progress, progress);
	progress = service_progress(&world.state, service_named(service)->service.id, 0);
	assert_int_equal(progress.phase, phase);
}

static void the_room_is_not_taken_by_an_older_service_or_a_new_one(void **unused)
{
	static const char *const kinds[] = { "", "gang: true" };
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		world_teardown(NULL);
		gpu_world_setup(NULL);
		add_gpu_nodes(2, 4);
		deploy_gpus("small", 2, 1, "");
		deploy_gpus("older", 1, 4, "");
		deploy_gpus("large", 1, 4, kinds[i]);
		begin_moves("large");
		settle();
		change_leader();
		deploy_gpus("newer", 6, 1, "");
		assert_layout("newer", "0 2");
		assert_phase("large", PROGRESS_WAITING);
		assert_int_equal(make_room("large"), -1);
		assert_contains(refusal.message, "making room for s_large already");
		pass_ms(5000);
		assert_layout("large", "1 0");
		assert_phase("large", PROGRESS_DONE);
	}
}

static void the_room_stays_held_while_a_move_takes_the_quota(void **unused)
{
	static const char *const kinds[] = { "", "gang: true" };
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		world_teardown(NULL);
		gpu_world_setup(NULL);
		add_gpu_nodes(2, 4);
		run(OP_TEAM_PUT, &(struct team_put){ "t", false, { &(struct amount){ GPU, 6 }, 1 } });
		world.team = "t";
		deploy_gpus("small", 2, 1, "");
		deploy_gpus("large", 1, 4, kinds[i]);
		begin_moves("large");
		settle();
		assert_phase("large", PROGRESS_WAITING);
		pass_ms(5000);
		assert_layout("large", "1 0");
	}
}

static void a_task_over_its_quota_evicts_none_that_is_being_moved(void **unused)
{
	static const char *const kinds[] = { "priority: 5", "priority: 5, gang: true" };
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		world_teardown(NULL);
		gpu_world_setup(NULL);
		add_gpu_nodes(2, 4);
		run(OP_TEAM_PUT, &(struct team_put){ "t", false, { &(struct amount){ QUOTA_TASKS, 3 }, 1 } });
		world.team = "t";
		deploy_gpus("small", 2, 1, "");
		deploy_gpus("large", 1, 4, "");
		world.agents_start = false;
		begin_moves("large");
		settle();
		deploy_gpus("urgent", 1, 1, kinds[i]);
		assert_int_equal(service_named("small")->serving, 2);
		assert_layout("urgent", "0 0");
		world.agents_start = true;
		settle();
		pass_ms(5000);
		assert_int_equal(service_named("urgent")->serving, 1);
		assert_int_equal(service_named("small")->serving, 2);
	}
}

static void a_move_that_fails_gives_the_room_up_and_ends_the_wait(void **unused)
{
	add_gpu_nodes(2, 4);
	deploy_gpus("small", 2, 1, "");
	deploy_gpus("large", 1, 4, "");
	world.agents_start = false;
	begin_moves("large");
	settle();
	assert_waits("large", 1, "room is held on n1");
	world.agents_start = true;
	end_task(task_in("small", 1), TASK_FAILED);
	assert_phase("large", PROGRESS_FAILED);
	deploy_gpus("newer", 6, 1, "");
	assert_layout("newer", "3 3");
	scale("large", 1);
	assert_phase("large", PROGRESS_WAITING);
}

static void a_higher_priority_takes_the_room_after_a_warning(void **unused)
{
	add_gpu_nodes(2, 4);
	deploy_gpus("small", 2, 1, "");
	deploy_gpus("urgent", 1, 4, "priority: 1, preempt: false");
	deploy_gpus("large", 1, 4, "");
	begin_moves("large");
	assert_contains(world.outcome.warnings.items[0], "s_urgent waits too");
	settle();
	pass_ms(5000);
	assert_layout("urgent", "1 0");
	assert_phase("large", PROGRESS_FAILED);
}

static void a_plan_that_is_out_of_date_moves_nothing(void **unused)
{
	add_gpu_nodes(4, 4);
	deploy_gpus("small", 4, 1, "");
	deploy_gpus("large", 2, 4, "");
	SCOPED(room_plan, plan);
	assert_works(make_room_plan(&world.state, service_named("large"), world.now_ms, &plan, &err));
	assert_int_equal(plan.moves.count, 2);
	end_task(state_task(&world.state, plan.moves.items[1].task), TASK_FAILED);
	assert_int_equal(run(OP_MAKE_ROOM, &plan), -EEXIST);
	assert_int_equal(state_task(&world.state, plan.moves.items[0].task)->task.moves_to, 0);
}

static void a_large_gang_gets_one_move_for_each_member(void **unused)
{
	add_gpu_nodes(100, 4);
	deploy_gpus("small", 100, 1, "");
	deploy_gpus("train", 20, 4, "gang: true");
	SCOPED(room_plan, plan);
	assert_works(make_room_plan(&world.state, service_named("train"), world.now_ms, &plan, &err));
	assert_int_equal(plan.moves.count, 20);
}

/* A case as arithmetic alone. A bin is a node, or a NUMA node where every task is aligned with one. */
struct model {
	bool by_numa, is_gang;
	unsigned bins, tasks, sizes[MOST_TASKS], from[MOST_TASKS], to[MOST_TASKS];
	unsigned held[MOST_BINS]; /* before any move */
	unsigned waiting, waiting_size;
	unsigned best_fitting, best_moves;
};

/* A gang is within a rack, and the bins are in two racks by turns. */
static unsigned count_fitting(const struct model *model, const unsigned *after)
{
	unsigned by_rack[2] = { 0 };
	for (unsigned bin = 0; bin < model->bins; bin++)
		by_rack[bin % 2] += (BIN_GPUS - after[bin]) / model->waiting_size;
	if (model->is_gang)
		return MAX(by_rack[0], by_rack[1]) >= model->waiting ? model->waiting : 0;
	return MIN(by_rack[0] + by_rack[1], model->waiting);
}

static void judge(struct model *model)
{
	unsigned during[MOST_BINS], after[MOST_BINS], moves = 0;
	memcpy(during, model->held, sizeof(during));
	memcpy(after, model->held, sizeof(after));
	for (unsigned task = 0; task < model->tasks; task++) {
		if (model->to[task] == model->from[task])
			continue;
		moves++;
		after[model->from[task]] -= model->sizes[task];
		after[model->to[task]] += model->sizes[task];
		during[model->to[task]] += model->sizes[task];
		if (during[model->to[task]] > BIN_GPUS)
			return;
	}
	unsigned fitting = count_fitting(model, after);
	if (fitting > model->best_fitting || (fitting == model->best_fitting && moves < model->best_moves)) {
		model->best_fitting = fitting;
		model->best_moves = moves;
	}
}

static void try_every_way(struct model *model, unsigned task)
{
	if (task == model->tasks)
		judge(model);
	else
		for (model->to[task] = 0; model->to[task] < model->bins; model->to[task]++)
			try_every_way(model, task + 1);
}

static void read_model(struct model *model)
{
	STATE_TASKS_EACH(info, &world.state) {
		if (!task_holds(&info->task))
			continue;
		unsigned node = (unsigned)(info->node->node.name[1] - '1'),
			 size = info->profile->spec.devices.items->count;
		unsigned bin = model->by_numa ? 2 * node + (unsigned)(*task_held(&info->task)->mems - '0') : node;
		model->held[bin] += size;
		if (info->service == service_named("large") && info->service->waiting == 0)
			continue;
		assert_true(model->tasks < MOST_TASKS);
		model->from[model->tasks] = bin;
		model->sizes[model->tasks++] = size;
	}
}

static void add_bins(const struct model *model)
{
	add_gpu_nodes(model->by_numa ? model->bins / 2 : model->bins, model->by_numa ? 2 * BIN_GPUS : BIN_GPUS);
	TABLE_EACH(node, world.state.nodes) {
		struct label rack = { "rack", node->node.name[1] % 2 ? "even" : "odd" };
		run(OP_NODE_UPDATE, &(struct node_update){ node->node.name, .add_labels = { &rack, 1 } });
	}
}

/* Returns the number of moves. */
static unsigned check_case(struct model model, uint64_t seed)
{
	const char *numa = model.by_numa ? "numa: single" : "numa: none";
	model.bins = model.by_numa || model.is_gang ? MOST_BINS : 3 + id_next(&seed) % 2;
	add_bins(&model);
	for (char name[] = "a", last = (char)('c' + id_next(&seed) % 3); *name <= last; ++*name) {
		deploy_gpus(name, 1, 1 + id_next(&seed) % 5 / 2, numa);
		if (service_named(name)->waiting > 0)
			scale(name, 0);
	}
	model.waiting_size = 3 + id_next(&seed) % 2;
	AUTO_FREE char *keys = xasprintf("%s%s", numa, model.is_gang ? ", gang: {within: rack}" : "");
	deploy_gpus("large", model.is_gang ? 2 : 1 + id_next(&seed) % 2, model.waiting_size, keys);
	uint32_t serving = service_named("large")->serving;
	model.waiting = service_named("large")->waiting;
	read_model(&model);
	try_every_way(&model, 0);
	assert_int_equal(make_room("large"), model.waiting > 0 && model.best_fitting == 0 ? -1 : (int)model.best_moves);
	assert_int_equal(service_named("large")->serving, serving + model.best_fitting);
	return model.best_moves;
}

static void check_cases(struct model kind)
{
	unsigned with_moves = 0, with_several = 0;
	for (uint64_t seed = 1; seed <= CASES; seed++) {
		world_teardown(NULL);
		world_setup(NULL);
		unsigned moves = check_case(kind, seed);
		with_moves += moves > 0;
		with_several += moves > 1;
	}
	assert_true(with_moves >= CASES / 5 && with_several > 0);
}

static void plans_for_nodes_agree_with_brute_force(void **unused)
{
	check_cases((struct model){ 0 });
}

static void plans_for_numa_nodes_agree_with_brute_force(void **unused)
{
	check_cases((struct model){ .by_numa = true });
}

static void plans_for_gangs_agree_with_brute_force(void **unused)
{
	check_cases((struct model){ .is_gang = true });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(one_move_frees_a_whole_node),
		WORLD_TEST(a_task_moves_between_the_numa_nodes_of_one_machine),
		WORLD_TEST(exclusive_cpus_are_defragmented_too),
		WORLD_TEST(tasks_that_cannot_start_first_stay),
		WORLD_TEST(a_task_on_another_node_moves_if_a_rule_asks_for_it),
		WORLD_TEST(moves_get_past_room_that_is_held_for_the_waiting_task),
		WORLD_TEST(the_room_is_not_taken_by_an_older_service_or_a_new_one),
		WORLD_TEST(the_room_stays_held_while_a_move_takes_the_quota),
		WORLD_TEST(a_task_over_its_quota_evicts_none_that_is_being_moved),
		WORLD_TEST(a_move_that_fails_gives_the_room_up_and_ends_the_wait),
		WORLD_TEST(a_higher_priority_takes_the_room_after_a_warning),
		WORLD_TEST(a_plan_that_is_out_of_date_moves_nothing),
		WORLD_TEST(a_large_gang_gets_one_move_for_each_member),
		WORLD_TEST(plans_for_nodes_agree_with_brute_force),
		WORLD_TEST(plans_for_numa_nodes_agree_with_brute_force),
		WORLD_TEST(plans_for_gangs_agree_with_brute_force),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
