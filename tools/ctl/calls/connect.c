#include "tools/ctl/calls/connect.h"

#include "proto/base/text.h"
#include "proto/wire/address.h"

char *contexts_directory(void)
{
	const char *config = getenv("XDG_CONFIG_HOME");
	return text_is_empty(config) ? xasprintf("%s/.config/paddock/contexts", text_or(getenv("HOME"), "."))
				     : xasprintf("%s/paddock/contexts", config);
}

char *context_path(const char *name)
{
	AUTO_FREE char *directory = contexts_directory();
	return strchr(name, '/') ? xstrdup(name) : xasprintf("%s/%s", directory, name);
}

int ctl_choose_manager(struct ctl *ctl)
{
	const char *socket = option_value(&ctl->options, "socket"), *context = option_value(&ctl->options, "context"),
		   *managers = option_value(&ctl->options, "managers");
	if (text_is_empty(socket) && text_is_empty(context)) {
		socket = getenv("PADDOCK_SOCKET");
		context = getenv("PADDOCK_CONTEXT");
	}
	if (!context || !*context) {
		if (text_is_empty(socket))
			client_default_sockets(&ctl->client.sockets);
		else
			ARRAY_PUSH(&ctl->client.sockets, xstrdup(socket));
		return managers ? error_set(&ctl->err, -EINVAL, "--managers goes with a context") : 0;
	}
	if (!text_is_empty(socket))
		return error_set(&ctl->err, -EINVAL, "both a socket and a context are named; give one");
	if (managers && address_list_parse(managers, &ctl->client.sockets, &ctl->err) < 0)
		return error_prefix(&ctl->err, -EINVAL, "--managers");
	AUTO_FREE char *path = context_path(context);
	int r = client_use_context(&ctl->client, path, &ctl->err);
	if (r == -ENOENT)
		return error_set(&ctl->err, -EINVAL, "this machine has no such context: %s is missing", path);
	return r;
}
