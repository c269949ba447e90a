/* Log entries, applied to a live state. Whatever they leave must survive a snapshot. */
#include "store/apply/rotation_commands.h"
#include "store/state/snapshot.h"
#include "tests/fuzz/examples.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/world.h"

enum { ENTRY_INDEX = 1000 };

static struct buffer base;

/* A manager checks these before they enter the log, and `apply` relies on that. */
static bool would_be_refused(const struct command *command)
{
	const struct op_row *op = op_find(command->op, CLUSTER_VERSION);
	if (!op || !op->payload)
		return false;
	void *payload = xcalloc(1, op->payload->size);
	bool is_refused = schema_unpack(op->payload, command->payload, payload, &(struct error){ 0 }) == 0 &&
			  fuzz_check_request(op->payload, payload) < 0;
	schema_free(op->payload, payload);
	return is_refused;
}

void fuzz_one(struct bytes input)
{
	SCOPED(entry, entry);
	struct error err;
	if (schema_unpack(&entry_schema, input, &entry, &err) < 0)
		return;
	ARRAY_EACH(command, &entry.commands)
		if (would_be_refused(command))
			return;
	AUTO(state_clear) struct state state = { 0 };
	int r = state_restore(&state, ENTRY_INDEX - 1, buffer_view(&base), &err);
	assert(r == 0);
	if (state_apply(&state, ENTRY_INDEX, input, NULL, NULL, &err) < 0)
		return;
	AUTO_BUFFER struct buffer before = { 0 };
	AUTO_BUFFER struct buffer after = { 0 };
	state_save(&state, &before);
	r = state_restore(&state, ENTRY_INDEX, buffer_view(&before), &err);
	state_save(&state, &after);
	assert(r == 0 && bytes_equal(buffer_view(&before), buffer_view(&after)));
}

static void seed_entry(const struct entry *entry)
{
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&entry_schema, entry, &packed);
	fuzz_seed(buffer_view(&packed));
}

/* Each command comes from an admin, and then from a deployer, with a record for the audit trail. */
static void seed(enum op op, const void *payload)
{
	SCOPED(entry, entry);
	entry = (struct entry){ ENTRY_FORMAT, world.now_ms, 1 };
	ARRAY_PUSH(&entry.commands, command_make(op + 1, op, payload));
	seed_entry(&entry);
	entry.commands.items[0].deployer = EXAMPLE_DEPLOYER;
	entry.commands.items[0].record = NEW(struct audit_record);
	seed_entry(&entry);
}

/* A step is refused unless those before it were taken, so they all share an entry. */
static void seed_rotation(void)
{
	SCOPED(entry, entry);
	entry = (struct entry){ ENTRY_FORMAT, world.now_ms, 1 };
	ARRAY_PUSH(&entry.commands, command_make(1, OP_ROTATION_BEGIN, &(struct rotation_request){ ROTATE_CA }));
	for (int step = ROTATION_SHARE_KEY; step <= ROTATION_RETIRE; step++) {
		/* Each step stamps the cluster with the entry's index. */
		struct rotation_advance advance = { ENTRY_INDEX, step, .ca_certificate = "new" };
		ARRAY_PUSH(&entry.commands, command_make(1 + step, OP_ROTATION_ADVANCE, &advance));
	}
	seed_entry(&entry);
}

static void seed_plan(const struct plan *plan)
{
	if (plan_size(plan) > 0)
		seed(OP_PLAN, plan);
}

void fuzz_begin(void)
{
	examples_populate_world();
	state_save(&world.state, &base);
	examples_each_command(seed);
	seed_rotation();
	world.before_plan = seed_plan;
	pass_ms(DAY_MS);
	lose_node("n2");
	scale("fast", 2);
}
