/* What an operator does with ctl, for all parts of the workload. */
#include <stdarg.h>
#include <stdio.h>

#include "proto/base/log.h"
#include "proto/stack/stack.h"
#include "tests/sim/sim.h"

/* There are only a few thousand different files, and parsing them anew would be a tenth of a soak's time. */
static struct parsed_file {
	char *key;
	struct services_put put;
	UT_hash_handle hh;
} * parsed_files;

void operator_read_file(const char *stack_name, const char *text, struct services_put *ret)
{
	AUTO_FREE char *key = xasprintf("%s %s", stack_name, text);
	struct parsed_file *file;
	HASH_FIND_STR(parsed_files, key, file);
	if (!file) {
		file = NEW(struct parsed_file);
		AUTO(stack_clear) struct stack stack = { .name = xstrdup(stack_name) };
		struct error err;
		if (stack_add(&stack, "workload", (struct bytes){ (uint8_t *)text, strlen(text) }, &err) < 0 ||
		    stack_to_services(&stack, stack_name, &file->put, &err) < 0)
			log_fatal("%s", err.message);
		file->put.client_version = CLUSTER_VERSION;
		file->key = TAKE(key);
		HASH_ADD_KEYPTR(hh, parsed_files, file->key, strlen(file->key), file);
	}
	schema_copy(&services_put_schema, ret, &file->put);
}

void operator_submit(struct server *through, enum op op, const void *payload)
{
	if (features_have(through->sim, FEATURE_AUDIT))
		audit_submit(through, (struct submitted){ .op = op, .payload = payload }, "other", 0);
	else
		server_submit(through, op, payload);
}

void operator_deploy(struct server *through, const char *stack, const char *format, ...)
{
	char text[2048];
	va_list arguments;
	va_start(arguments, format);
	int size = vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	assert(size < (int)sizeof(text));
	SCOPED(services_put, put);
	operator_read_file(stack, text, &put);
	operator_submit(through, OP_SERVICES_PUT, &put);
}

void operator_remove(struct server *through, enum op op, const char *name)
{
	operator_submit(through, op, &(struct removal){ { (char **)&name, 1 } });
}

void operator_scale(struct server *through, const char *service, uint64_t replicas)
{
	struct service_scale one = { (char *)service, (uint32_t)replicas };
	operator_submit(through, OP_SERVICES_SCALE, &(struct services_scale){ { &one, 1 } });
}

void operator_restart(struct server *through, const char *service, uint64_t slot)
{
	AUTO_FREE char *name = xasprintf("%s.%" PRIu64, service, slot);
	operator_submit(through, OP_TASKS_RESTART, &(struct tasks_restart){ { &name, 1 } });
}
