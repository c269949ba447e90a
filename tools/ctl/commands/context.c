/* The commands of the noun `context`. */
#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/messages/messages.h"
#include "proto/wire/address.h"
#include "tools/ctl/calls/connect.h"
#include "tools/ctl/output/docker_context.h"
#include "tools/ctl/output/output.h"

#define DEFAULT_CONTEXT_LIFE_MS (365 * DAY_MS)
#define USUAL_DOCKER_PORT "2376"

static int read_request(struct ctl *ctl, struct context_request *ret)
{
	*ret = (struct context_request){ xstrdup(ctl->operands.items[0]), .life_ms = DEFAULT_CONTEXT_LIFE_MS };
	if (enum_parse(context_role_names, text_or(option_value(&ctl->options, "role"), "read-only"), &ret->role,
		       &ctl->err) < 0)
		return error_prefix(&ctl->err, -EINVAL, "--role");
	if (option_given(&ctl->options, "team"))
		ret->team = xstrdup(option_value(&ctl->options, "team"));
	return name_check("context", ret->name, &ctl->err)
		       ?: option_quantity(&ctl->options, "expiry", duration_parse, &ret->life_ms, &ctl->err);
}

static char *docker_address(const struct ctl *ctl, const struct join_reply *reply)
{
	const char *known = text_or(option_value(&ctl->options, "docker-host"), reply->docker_address);
	if (known)
		return xstrdup(known);
	struct address first = { .host = "localhost" };
	struct error ignored;
	if (reply->managers.count > 0)
		address_parse(reply->managers.items[0], &first, &ignored);
	char *guess = address_text(first.host, USUAL_DOCKER_PORT);
	log_complain("warning: this manager has no --docker-listen, so the file for docker names %s; --docker-host "
		     "names another",
		     guess);
	return guess;
}

static int write_for_docker(struct ctl *ctl, int fd, const char *name, const char *key, const struct join_reply *reply)
{
	AUTO_FREE char *address = docker_address(ctl, reply);
	int r = docker_context_write(fd, name, address, key, reply, &ctl->err);
	return r < 0 ? error_prefix(&ctl->err, r, "the context %s exists, but its file for docker was not written",
				    name)
		     : 0;
}

/*
 * Makes the key, which never leaves its file. The file is written before the call, so that a bad path changes nothing.
 */
static int create_context(struct ctl *ctl, struct context_request *request, const char *path, int docker_fd)
{
	AUTO_KEY EVP_PKEY *key = key_generate();
	request->public_key = public_key_to_pem(key);
	AUTO_FREE char *pem = key_to_pem(key);
	SCOPED(join_reply, reply);
	int r = identity_file_save(path, &(struct identity){ request->name, pem }, &ctl->err);
	if (r == 0)
		r = ctl_call(ctl, METHOD_CONTEXT_CREATE, request, &reply);
	if (r == 0)
		r = identity_file_save(path,
				       &(struct identity){ .name = request->name,
							   .key = pem,
							   .certificate = reply.certificate,
							   .ca_certificate = reply.ca_certificate,
							   .managers = reply.managers },
				       &ctl->err);
	if (r < 0) {
		unlink(path);
		return r;
	}
	r = docker_fd >= 0 ? write_for_docker(ctl, docker_fd, request->name, pem, &reply) : 0;
	if (r < 0)
		return r;
	const char *for_docker = option_value(&ctl->options, "docker");
	json_auto_t *json = json_pack("[o]", change_row(id_text(key_id(key)).text, request->name, "created"));
	json_object_set_new(json_array_get(json, 0), "file", json_sprintf("%s", path));
	if (for_docker)
		json_object_set_new(json_array_get(json, 0), "docker_file", json_sprintf("%s", for_docker));
	if (ctl->json)
		print_document(ctl, json);
	else
		print_line("%s: created as %s, in %s%s%s", request->name, enum_name(context_role_names, request->role),
			   path, for_docker ? ", and for `docker context import` in " : "", text_or(for_docker, ""));
	return 0;
}

/* Both files are made before the call, so that a bad path changes nothing. */
static int create_with_files(struct ctl *ctl, struct context_request *request, const char *path)
{
	const char *for_docker = option_value(&ctl->options, "docker"),
		   *host = option_value(&ctl->options, "docker-host");
	if (host && !for_docker)
		return error_set(&ctl->err, -EINVAL, "--docker-host goes with --docker");
	if (host && address_parse(host, &(struct address){ 0 }, &ctl->err) < 0)
		return error_prefix(&ctl->err, -EINVAL, "--docker-host");
	if (!for_docker)
		return create_context(ctl, request, path, -1);
	AUTO_CLOSE int fd = docker_context_open(for_docker, &ctl->err);
	if (fd < 0)
		return fd;
	int r = file_exists(path) ? error_set(&ctl->err, -EINVAL, "--docker and --output name the same file")
				  : create_context(ctl, request, path, fd);
	if (r < 0)
		unlink(for_docker);
	return r;
}

static int create(struct ctl *ctl)
{
	SCOPED(context_request, request);
	if (read_request(ctl, &request) < 0)
		return -EINVAL;
	const char *output = text_or(option_value(&ctl->options, "output"), NULL);
	AUTO_FREE char *directory = contexts_directory();
	AUTO_FREE char *path = output ? xstrdup(output) : context_path(request.name);
	if (file_exists(path))
		return error_set(&ctl->err, -EEXIST, "%s exists already; remove it, or give --output", path);
	int r = output ? 0 : directory_make(directory, &ctl->err);
	return r < 0 ? r : create_with_files(ctl, &request, path);
}

static int list(struct ctl *ctl)
{
	static const struct column columns[] = {
		{ "ID", "id" },     { "NAME", "name" },       { "ROLE", "role" },
		{ "TEAM", "team" }, { "EXPIRES", "expires" }, { 0 },
	};
	return print_listing(ctl, METHOD_CONTEXT_LIST, &(struct query){ 0 }, columns);
}

static int inspect(struct ctl *ctl)
{
	return print_listing(ctl, METHOD_CONTEXT_LIST, &(struct query){ ctl->operands }, NULL);
}

/*
 * Deletes our file for a revoked context, if it holds that context's key. It may be another cluster's of the same name.
 */
static void remove_own_copy(json_t *context)
{
	AUTO_FREE char *path = context_path(row_text(context, "name"));
	SCOPED(identity, identity);
	struct error ignored;
	AUTO_KEY EVP_PKEY *key = identity_file_load(path, &identity, &ignored) == 0 ? key_from_pem(identity.key) : NULL;
	if (key && text_equal(id_text(key_id(key)).text, row_text(context, "id")))
		unlink(path);
}

static int revoke_contexts(struct ctl *ctl)
{
	json_auto_t *contexts = NULL;
	int r = ctl_list(ctl, METHOD_CONTEXT_LIST, &(struct query){ ctl->operands }, &contexts);
	if (r == 0)
		r = ctl_change(ctl, METHOD_CONTEXTS_REMOVE, &(struct removal){ ctl->operands }, AWAIT_NOTHING);
	for (size_t i = 0; r == 0 && i < json_array_size(contexts); i++)
		remove_own_copy(json_array_get(contexts, i));
	return r;
}

static const struct option_row context_options[] = {
	{ "role", "admin|deployer|read-only", "what it may do (default: read-only)" },
	{ "team", "TEAM", "the team that a deployer works for" },
	{ "expiry", "DURATION", "how long it lasts (default: 8760h, a year)" },
	{ "output", "FILE", "where to write it (default: ~/.config/paddock/contexts/NAME)", 'o' },
	{ "docker", "FILE", "also write it there, as `docker context import` takes it" },
	{ "docker-host", "HOST:PORT", "where docker is to connect (default: this manager's --docker-listen)" },
	{ 0 },
};

const struct ctl_command context_commands[] = {
	{ .verb = "create",
	  .usage = "NAME",
	  .summary = "make an identity for a remote user, in a file",
	  .run = create,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = 1,
	  .options = context_options },
	{ .verb = "ls", .usage = "", .summary = "list the cluster's contexts", .run = list, .kind = COMMAND_READS },
	{ .verb = "inspect",
	  .usage = "CONTEXT...",
	  .summary = "show contexts",
	  .run = inspect,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER },
	{ .verb = "rm",
	  .usage = "CONTEXT...",
	  .summary = "revoke contexts, and end their connections",
	  .run = revoke_contexts,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER },
	{ 0 },
};
