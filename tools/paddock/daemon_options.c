#include "tools/paddock/daemon_options.h"

#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/schema/labels.h"
#include "proto/wire/address.h"

void daemon_options_clear(struct daemon_options *common)
{
	free(common->name);
	string_array_clear(&common->join);
}

static int read_token(const struct options *options, struct daemon_options *ret, struct error *err)
{
	AUTO_BUFFER struct buffer file = { 0 };
	const char *path = option_value(options, "token-file"), *text = option_value(options, "token");
	if (path && text)
		return error_set(err, -EINVAL, "give --token or --token-file, not both");
	/* A missing token file is no error once the daemon has joined, since it then needs no token. */
	AUTO_FREE char *identity = xasprintf("%s/identity", ret->data_dir);
	if (path && file_read(path, 4096, &file, err) < 0)
		return file_exists(identity) ? 0 : -EINVAL;
	if (!text)
		text = path ? buffer_text(&file) : text_or(getenv("PADDOCK_TOKEN"), NULL);
	ret->has_token = text != NULL;
	return text ? token_parse(text, &ret->token, err) : 0;
}

int daemon_options_read(const struct options *options, const char *kind, struct daemon_options *ret, struct error *err)
{
	file_limit_raise(); /* a manager needs a descriptor for each node, an agent for each task */
	ret->data_dir = option_value(options, "data-dir");
	if (text_is_empty(ret->data_dir))
		return error_set(err, -EINVAL, "expected --data-dir DIR");
	char host[HOST_NAME_MAX + 1] = "";
	gethostname(host, HOST_NAME_MAX);
	ret->name = xstrdup(option_given(options, "name") ? option_value(options, "name") : host);
	if (kind && name_check(kind, ret->name, err) < 0)
		return error_prefix(err, -EINVAL, "--name");
	ARRAY_EACH(use, &options->used)
		if (text_equal(use->row->name, "join") && address_list_parse(use->value, &ret->join, err) < 0)
			return error_prefix(err, -EINVAL, "--join");
	return read_token(options, ret, err);
}
