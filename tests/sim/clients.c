/*
 * Clients, which as ctl does send a change again, under the same id, when they lose their manager. They write and read
 * registers, which are labels of services, and create services, which can succeed only once.
 */
#include "proto/base/id.h"
#include "proto/base/units.h"
#include "tests/sim/sim.h"

enum { TIMEOUT_MS = 3000, MOST_TRIES = 3 };
enum call_kind { CALL_READ, CALL_WRITE, CALL_CREATE };

struct client_call {
	struct sim *sim;
	enum call_kind kind;
	size_t key;
	uint64_t value, id, begun;
	struct server *through; /* NULL between tries */
	unsigned tries;
	bool is_over, is_acknowledged;
};

static char *register_name(size_t key)
{
	return xasprintf("register%zu", key);
}

static char *created_name(const struct client_call *call)
{
	return xasprintf("created%" PRIu64, call->value);
}

static uint64_t register_value(const struct state *state, size_t key)
{
	AUTO_FREE char *name = register_name(key);
	const struct service_info *service = state_service_named(state, name);
	return service ? strtoull(labels_get(&service_current(&service->service)->spec.labels, "value"), NULL, 10) : 0;
}

static uint64_t moment(struct sim *sim)
{
	return 2 + sim->moments++;
}

static void end_call(struct client_call *call, bool may_have_written)
{
	struct sim *sim = call->sim;
	call->is_over = true;
	sim->calls_open--;
	struct operation operation = { .writes = call->kind == CALL_WRITE,
				       .value = call->value,
				       .begun = call->begun,
				       .ended = call->is_acknowledged ? moment(sim) : NEVER_ANSWERED };
	if (call->kind != CALL_CREATE && (call->is_acknowledged || (operation.writes && may_have_written)))
		ARRAY_PUSH(&sim->histories[call->key], operation);
}

static void on_answer(void *data, const struct outcome *outcome)
{
	struct client_call *call = data;
	struct sim *sim = call->sim;
	if (call->through->has_failed)
		return;
	const struct server *through = TAKE(call->through);
	if (outcome->status == STATUS_UNAVAILABLE)
		return;
	call->is_acknowledged = outcome->status == STATUS_OK;
	if (call->is_acknowledged && call->kind == CALL_READ)
		call->value = register_value(replica_state(through->replica), call->key);
	if (call->is_acknowledged)
		++*(call->kind == CALL_READ ? &sim->report.reads : &sim->report.writes);
	else if (call->kind != CALL_READ && strstr(outcome->message, "nearly full"))
		sim->report.refusals++;
	else
		SIM_BREAK(sim, "a write took effect twice: %s", outcome->message);
	end_call(call, call->tries > 1);
}

static void try_through(struct client_call *call, struct server *server)
{
	call->through = server;
	call->tries++;
	server->has_work = true;
	if (call->kind == CALL_READ) {
		replica_catch_up(server->replica, TIMEOUT_MS, on_answer, call);
		return;
	}
	bool creates = call->kind == CALL_CREATE;
	AUTO_FREE char *name = creates ? created_name(call) : register_name(call->key);
	AUTO_FREE char *value = xasprintf("%" PRIu64, call->value);
	struct service_definition service = { .name = name, .spec.labels = { &(struct label){ "value", value }, 1 } };
	struct services_put put = { creates ? "" : "registers", .services = { &service, 1 } };
	replica_submit(server->replica, call->id, OP_SERVICES_PUT, &put, TIMEOUT_MS, on_answer, call);
}

static void begin_call(struct sim *sim, struct server *through, enum call_kind kind, size_t key)
{
	struct client_call *call = NEW(struct client_call);
	ARRAY_PUSH(&sim->calls, call);
	*call = (struct client_call){ .sim = sim,
				      .kind = kind,
				      .key = key,
				      .value = sim->calls.count,
				      .id = id_next(&sim->random),
				      .begun = moment(sim) };
	sim->calls_open++;
	try_through(call, through);
}

void clients_submit(struct sim *sim)
{
	static const uint64_t every_ms[] = { [CALL_READ] = 400, [CALL_WRITE] = 500, [CALL_CREATE] = 1500 };
	for (enum call_kind kind = 0; kind < COUNT_OF(every_ms); kind++) {
		struct server *through = sim_every(sim, every_ms[kind]) ? sim_any_server(sim) : NULL;
		if (through)
			begin_call(sim, through, kind, sim_below(sim, REGISTERS));
	}
}

void clients_server_lost(struct sim *sim, const struct server *server)
{
	ARRAY_EACH(call, &sim->calls)
		if ((*call)->through == server)
			(*call)->through = NULL;
}

void clients_step(struct sim *sim)
{
	if (sim->calls_open == 0 || !sim_every(sim, 100))
		return;
	ARRAY_EACH(each, &sim->calls) {
		struct client_call *call = *each;
		if (call->is_over || call->through)
			continue;
		struct server *through = call->tries < MOST_TRIES ? sim_any_server(sim) : NULL;
		if (through)
			try_through(call, through);
		else
			end_call(call, true);
	}
}

void clients_judge(struct sim *sim, const struct state *final)
{
	ARRAY_EACH(call, &sim->calls) {
		AUTO_FREE char *name = created_name(*call);
		if ((*call)->kind == CALL_CREATE && (*call)->is_acknowledged && !state_service_named(final, name))
			SIM_BREAK(sim, "the acknowledged service %s was lost", name);
	}
	for (size_t key = 0; key < REGISTERS; key++) {
		struct operation last_read = { false, register_value(final, key), moment(sim) };
		last_read.ended = moment(sim);
		ARRAY_PUSH(&sim->histories[key], last_read);
		struct error why;
		if (!history_is_linearizable(&sim->histories[key], &why))
			SIM_BREAK(sim, "the history of register %zu is not linearizable: %s", key, why.message);
	}
}

void clients_clear(struct sim *sim)
{
	ARRAY_EACH(call, &sim->calls)
		free(*call);
	array_clear(&sim->calls);
	for (size_t key = 0; key < REGISTERS; key++)
		array_clear(&sim->histories[key]);
}
