/* `cluster audit`: lists the audit trail, a page at a time. */
#include "manager/api/api.h"
#include "manager/audit/backlog.h"

enum { RECORDS_A_PAGE = 1000 };

static void reply_with_page(struct manager *manager, struct call *call)
{
	const struct state *state = manager->state;
	const struct audit_request *request = call->request;
	struct error err;
	if (replica_check_version(manager->replica, OP_AUDIT, NULL, &err) < 0) {
		call_fail(call, -EPROTONOSUPPORT, "%s; until then each manager writes the records to its own log",
			  err.message);
		return;
	}
	if (request->epoch == 0 && request->after > state->audit.last_number) {
		call_fail(call, -ENOENT,
			  "there is no record %" PRIu64 ", as the last is %" PRIu64
			  "; after a restore from a backup, go on with --since",
			  request->after, state->audit.last_number);
		return;
	}
	AUTO_ARRAY audit_record_refs records = { 0 };
	struct audit_page page =
		audit_trail_page(&state->audit, state->cluster.epoch, request, RECORDS_A_PAGE, &records);
	ARRAY_EACH(record, &records)
		call_item(call, *record);
	call_reply(call, &page);
}

void handle_audit_list(struct manager *manager, struct call *call)
{
	if (manager->audit_backlog.records.count == 0 || manager_status(manager).leader == 0) {
		reply_with_page(manager, call);
		return;
	}
	/* Commit the waiting records first, so that a refusal of a moment ago is listed. */
	audit_backlog_flush(manager);
	api_catch_up(manager, call, reply_with_page);
}
