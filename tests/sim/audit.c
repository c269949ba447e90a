/* The operator's commands come with records for the audit trail. Each that took effect must be there, and once. */
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "tests/sim/sim.h"

struct notes {
	uint64_t requests, last_number;
	id_array recorded; /* requests, whose numbers are in the records' `detail` */
};

struct audited_request {
	struct server *through;
	uint64_t number;
	bool is_promised; /* the first cluster version keeps no trail */
};

static struct audit_record record_of(struct sim *sim, const char *action, uint64_t object)
{
	struct notes *notes = sim->notes[FEATURE_AUDIT];
	return (struct audit_record){ .action = xstrdup(action),
				      .object = xstrdup(id_text(object).text),
				      .detail = xasprintf("%" PRIu64, ++notes->requests) };
}

static uint64_t request_of(const struct audit_record *record)
{
	return strtoull(record->detail, NULL, 10);
}

static void on_answer(void *data, const struct outcome *outcome)
{
	const struct audited_request *request = data;
	if (request->through->has_failed || outcome->status == STATUS_UNAVAILABLE)
		return;
	const audit_record_array *changes = &replica_state(request->through->replica)->audit.changes.records;
	bool is_recorded = false;
	for (size_t i = changes->count; !is_recorded && i-- > 0;)
		is_recorded = request_of(&changes->items[i]) == request->number;
	if (outcome->status == STATUS_OK ? request->is_promised && !is_recorded : is_recorded)
		SIM_BREAK(request->through->sim, "the audit trail and the answer disagree about request %" PRIu64,
			  request->number);
}

void audit_submit(struct server *through, struct submitted submitted, const char *action, uint64_t object)
{
	struct sim *sim = through->sim;
	SCOPED(audit_record, record);
	record = record_of(sim, action, object);
	submitted.record = through->version >= CLUSTER_1_1 ? &record : NULL;
	struct audited_request *request = NEW(struct audited_request);
	*request = (struct audited_request){ through, request_of(&record),
					     cluster_is_at(replica_state(through->replica), CLUSTER_1_1) };
	ARRAY_PUSH(&sim->garbage, request);
	replica_submit_audited(through->replica, &submitted, COMMAND_TIMEOUT_MS, on_answer, request);
	through->has_work = true;
}

static void record_refusal(struct sim *sim, struct server *through)
{
	SCOPED(audit_record, record);
	record = record_of(sim, "read", 0);
	record.outcome = AUDIT_DENIED;
	server_submit(through, OP_AUDIT, &(struct audit_batch){ { &record, 1 } });
}

audit_record_refs audit_records_after(const struct state *state, uint64_t number)
{
	audit_record_refs records = { 0 };
	audit_trail_page(&state->audit, state->cluster.epoch, &(struct audit_request){ number }, SIZE_MAX, &records);
	return records;
}

static void check(struct sim *sim, const struct state *state)
{
	struct notes *notes = sim->notes[FEATURE_AUDIT];
	AUTO_ARRAY audit_record_refs added = audit_records_after(state, notes->last_number);
	ARRAY_EACH(record, &added) {
		if ((*record)->number != ++notes->last_number || id_array_has(&notes->recorded, request_of(*record)))
			SIM_BREAK(sim, "the audit trail has a gap or a repeat at index %" PRIu64, state->index);
		ARRAY_PUSH(&notes->recorded, request_of(*record));
	}
	sim->report.audit_records += added.count;
}

static void clear_notes(void *notes)
{
	array_clear(&((struct notes *)notes)->recorded);
}

static const struct workload_change changes[] = { { 3000, record_refusal }, { 0 } };

const struct feature audit_feature = {
	.changes = changes, .notes_size = sizeof(struct notes), .clear_notes = clear_notes, .check = check
};
