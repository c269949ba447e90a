/* Snapshots, whole and in pieces. */
#include "store/state/snapshot.h"
#include "tests/fuzz/examples.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/world.h"

void fuzz_one(struct bytes input)
{
	AUTO(state_clear) struct state state = { 0 };
	AUTO(state_loader_clear) struct state_loader loader = { 0 };
	struct error err;
	int whole = state_restore(&state, 1, input, &err), in_pieces = 0;
	size_t at = 0;
	do {
		struct bytes piece = { input.data + at, MIN(input.size - at, 1 + input.size % 61) };
		at += piece.size;
		in_pieces = state_loader_add(&loader, piece, at == input.size, &err);
	} while (in_pieces == 0 && at < input.size);
	assert(whole == in_pieces);
	if (whole < 0)
		return;
	AUTO_BUFFER struct buffer first = { 0 };
	AUTO_BUFFER struct buffer second = { 0 };
	state_save(&state, &first);
	state_save(&loader.state, &second);
	assert(bytes_equal(buffer_view(&first), buffer_view(&second)));
}

static void seed(const struct state *state)
{
	AUTO_BUFFER struct buffer saved = { 0 };
	state_save(state, &saved);
	fuzz_seed(buffer_view(&saved));
}

static void seed_state_after(enum op op, const void *payload)
{
	AUTO_BUFFER struct buffer saved = { 0 };
	AUTO(state_clear) struct state state = { 0 };
	state_save(&world.state, &saved);
	assert_works(state_restore(&state, world.state.index, buffer_view(&saved), &err));
	state_run(&state, op + 1, op, payload, world.now_ms, NULL);
	seed(&state);
}

void fuzz_begin(void)
{
	examples_populate_world();
	examples_each_command(seed_state_after);
	world.state.cluster.version = CLUSTER_1_0;
	seed(&world.state);
}
