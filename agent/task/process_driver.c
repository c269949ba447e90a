/* The start of a task that is a plain process. */
#include "agent/task/documents.h"
#include "agent/task/environment.h"
#include "agent/task/shims.h"
#include "proto/base/files.h"
#include "proto/base/text.h"

#define PRIVATE_DOCUMENTS "/run/paddock-task"

static void order_account(struct buffer *orders, const struct account *account)
{
	if (!account->switches)
		return;
	order_number(orders, ORDER_UID, account->uid);
	order_number(orders, ORDER_GID, account->gid);
	ARRAY_EACH(group, &account->groups)
		order_number(orders, ORDER_EXTRA_GID, *group);
}

static void order_environment(struct buffer *orders, const struct launch *launch, const struct account *account,
			      const char *documents)
{
	AUTO(labels_clear) label_array variables = { 0 };
	labels_set(&variables, "PATH", DEFAULT_PATH);
	labels_set(&variables, "HOME", account->home);
	environment_add(&variables, launch);
	if (launch->task->spec.documents.count > 0) {
		AUTO_FREE char *secrets = xasprintf("%s/secrets", documents);
		AUTO_FREE char *configs = xasprintf("%s/configs", documents);
		labels_set(&variables, "PADDOCK_SECRETS", secrets);
		labels_set(&variables, "PADDOCK_CONFIGS", configs);
	}
	ARRAY_EACH(variable, &variables) {
		AUTO_FREE char *text = xasprintf("%s=%s", variable->key, variable->value);
		order_text(orders, ORDER_ENVIRONMENT, text);
	}
}

static int provide_documents(const struct launch *launch, const struct account *account, const char *home,
			     struct start *start, struct error *err)
{
	const document_use_array *uses = &launch->task->spec.documents;
	if (uses->count == 0)
		return 0;
	if (!account->switches) {
		order_text(&start->orders, ORDER_REMOVE, home);
		return documents_make_shared(launch->id, uses, account, err);
	}
	start->setting.has_own_mounts = true;
	order_text(&start->orders, ORDER_DOCUMENTS, home);
	ARRAY_EACH(use, uses) {
		AUTO_FREE char *file = document_file(home, uses, use);
		order_text(&start->orders, ORDER_SHOW, file);
		order_text(&start->orders, ORDER_AT, use->target);
	}
	start->documents_fd = documents_make_private(uses, account, err);
	return MIN(start->documents_fd, 0);
}

int process_prepare(const struct launch *launch, struct start *start, struct error *err)
{
	const struct service_spec *spec = &launch->task->spec;
	struct buffer *orders = &start->orders;
	AUTO(account_clear) struct account account = { 0 };
	if (account_find(spec->user, &account, err) < 0)
		return -EINVAL;
	start->setting.has_own_hostname = !text_is_empty(spec->hostname);
	if (start->setting.has_own_hostname && !account.switches)
		return error_set(err, -EPERM,
				 "cannot have a host name of its own, because this node's agent is not root");
	AUTO_FREE char *documents =
		account.switches ? xstrdup(PRIVATE_DOCUMENTS) : documents_shared_directory(launch->id);
	order_account(orders, &account);
	order_number(orders, ORDER_OPEN_FILES, file_limit_raise());
	order_text(orders, ORDER_DIRECTORY, text_or(spec->working_dir, "/"));
	order_environment(orders, launch, &account, documents);
	start->setting.orders = bytes_copy(buffer_view(orders));
	start->setting.health = health_check_settle(spec->health, NULL);

	if (start->setting.has_own_hostname)
		order_text(orders, ORDER_HOSTNAME, spec->hostname);
	order_isolation(orders, launch->cgroups, launch->cgroup_paths, launch->confinement, launch->binds_memory);
	ARRAY_EACH(argument, &spec->command)
		order_text(orders, ORDER_ARGUMENT, *argument);
	return provide_documents(launch, &account, documents, start, err);
}
