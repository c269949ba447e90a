/* `task exec`, which runs a command in a running task. */
#include "proto/base/text.h"
#include "tools/ctl/calls/session.h"

const struct option_row exec_options[] = {
	SESSION_OPTIONS,
	OVERRIDE_OPTIONS,
	{ 0 },
};

int ctl_read_overrides(struct ctl *ctl, struct exec_overrides *ret)
{
	const char *user = option_value(&ctl->options, "user"), *directory = option_value(&ctl->options, "workdir");
	if (directory && *directory != '/')
		return error_set(&ctl->err, -EINVAL, "--workdir: expected an absolute path, not \"%.80s\"", directory);
	ret->user = text_is_empty(user) ? NULL : xstrdup(user);
	ret->directory = directory ? xstrdup(directory) : NULL;
	ARRAY_EACH(use, &ctl->options.used) {
		if (!text_equal(use->row->name, "env"))
			continue;
		const char *equals = strchr(use->value, '='), *value = equals ? equals + 1 : getenv(use->value);
		AUTO_FREE char *key = xstrndup(use->value, strcspn(use->value, "="));
		if (!*key || (value && !text_is_utf8(value, strlen(value))))
			return error_set(&ctl->err, -EINVAL, "--env: expected a name, and a value in UTF-8");
		if (value)
			labels_set(&ret->environment, key, value);
	}
	return 0;
}

int ctl_exec(struct ctl *ctl)
{
	SCOPED(exec_overrides, overrides);
	struct session session;
	if (session_prepare(ctl, &session) < 0 || ctl_read_overrides(ctl, &overrides) < 0)
		return -EINVAL;
	size_t skipped = text_equal(ctl->operands.items[1], "--") ? 2 : 1;
	session.start.command = (string_array){ ctl->operands.items + skipped, ctl->operands.count - skipped };
	session.start.overrides = overrides;
	if (session.start.command.count == 0)
		return error_set(&ctl->err, -EINVAL, "expected a command after --");
	if (skipped == 1 && ctl->operands.items[1][0] == '-')
		return error_set(&ctl->err, -EINVAL,
				 "%.80s must come before the task; what follows that is the command",
				 ctl->operands.items[1]);
	return session_start_in(ctl, &session, ctl->operands.items[0]) ?: session_run(ctl, &session, &ctl->exit_status);
}
