/* Prints the answer to `stack deploy --dry-run`. */
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "tools/ctl/output/output.h"
#include "tools/ctl/output/shares.h"

static void print_service_preview(const struct service_preview *service)
{
	print_line("%s: %s%s", service->name, service->action == ACTION_UNCHANGED ? "" : "would be ",
		   enum_name(change_action_names, service->action));
	ARRAY_EACH(change, &service->fields)
		print_field_change(change->field, change->from, change->to);
	print_shares("resize", &service->resizes);
	print_shares("stop", &service->stops);
	print_shares("start", &service->starts);
	if (service->waiting > 0)
		print_line("  %u task%s would wait: %s", service->waiting, plural(service->waiting),
			   text_or(service->reason, ""));
	else if (service->reason)
		print_line("  would run nowhere: %s", service->reason);
}

int ctl_preview(struct ctl *ctl, const struct services_put *put)
{
	SCOPED(preview, preview);
	int r = ctl_call(ctl, METHOD_SERVICES_PREVIEW, put, &preview);
	if (r < 0)
		return r;
	ARRAY_EACH(warning, &preview.warnings)
		log_complain("warning: %s", *warning);
	json_auto_t *json = schema_to_json(&preview_schema, &preview);
	if (ctl->json) {
		print_document(ctl, json_object_get(json, "services"));
		return 0;
	}
	ARRAY_EACH(service, &preview.services)
		print_service_preview(service);
	print_line("To deploy only if nobody changes these services meanwhile, add --if-index %" PRIu64, preview.index);
	return 0;
}
