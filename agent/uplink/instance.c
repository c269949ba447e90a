#include "agent/uplink/instance.h"

#include <sys/stat.h>

#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/messages/messages.h"
#include "proto/model/instance_id.h"
#include "proto/wire/client.h"

#define INSTANCE_FILE "instance" /* the boot's id and the instance's, as last admitted */
#define CLONE_FILE "clone"       /* why it was turned away */
enum { NEXT_CLAIM_MS = 300 };

static uint32_t hash_text(const char *text)
{
	uint8_t digest[EVP_MAX_MD_SIZE];
	openssl_must(EVP_Digest(text, strlen(text), digest, NULL, EVP_sha256(), NULL));
	return (uint32_t)load_u64(digest);
}

static uint64_t make_id(const char *boot, const struct stat *directory)
{
	AUTO_FREE char *inode = xasprintf("%ju %ju", (uintmax_t)directory->st_dev, (uintmax_t)directory->st_ino);
	return instance_id_make(hash_text(boot), hash_text(inode));
}

static char *instance_text(const struct instance *instance)
{
	return xasprintf("%s %s", instance->boot, id_text(instance->id).text);
}

/* The code is that of a wrong option, for which systemd does not start the agent again. */
static int refuse_clone(const struct instance *instance, const char *reason, struct error *err)
{
	return error_set(
		err, -EINVAL,
		"this data directory is a clone, and was turned away: %s; empty %s, which deletes its volumes, and "
		"join again with a token and a name of its own; or, if the other is gone for good, remove the "
		"file " CLONE_FILE " there",
		reason, instance->data_dir);
}

int instance_open(struct instance *ret, const char *data_dir, struct error *err)
{
	*ret = (struct instance){ data_dir };
	AUTO_FREE char *mark = xasprintf("%s/" CLONE_FILE, data_dir);
	AUTO_FREE char *reason = file_read_trimmed(mark);
	if (reason)
		return refuse_clone(ret, reason, err);
	struct stat directory;
	if (stat(data_dir, &directory) < 0)
		return error_errno(err, "cannot use %s", data_dir);
	AUTO_FREE char *boot = file_read_trimmed(BOOT_ID_FILE);
	snprintf(ret->boot, sizeof(ret->boot), "%s", text_or(boot, "unknown"));
	ret->id = make_id(ret->boot, &directory);
	AUTO_FREE char *path = xasprintf("%s/" INSTANCE_FILE, data_dir);
	AUTO_FREE char *admitted = file_read_trimmed(path);
	AUTO_FREE char *ours = instance_text(ret);
	ret->was_admitted = text_equal(admitted, ours);
	ret->is_copy = admitted && !ret->was_admitted && text_after(admitted, ret->boot);
	return 0;
}

static void write_file(const struct instance *instance, const char *name, const char *text)
{
	AUTO_FREE char *path = xasprintf("%s/%s", instance->data_dir, name);
	struct error err;
	if (file_replace(path, (struct bytes){ (uint8_t *)text, strlen(text) }, &err) < 0)
		log_warning("%s", err.message);
}

void instance_note_admitted(struct instance *instance)
{
	if (instance->was_admitted)
		return;
	instance->was_admitted = true;
	AUTO_FREE char *text = instance_text(instance);
	write_file(instance, INSTANCE_FILE, text);
}

int instance_turn_away(const struct instance *instance, const char *reason, struct error *err)
{
	write_file(instance, CLONE_FILE, reason);
	return refuse_clone(instance, reason, err);
}

static void add_addresses(string_array *addresses, const string_array *more)
{
	ARRAY_EACH(address, more)
		if (!text_listed(addresses, *address))
			ARRAY_PUSH(addresses, xstrdup(*address));
}

int instance_claim(struct instance *instance, uv_loop_t *loop, const struct identity *identity,
		   const string_array *first_addresses, const string_array *learnt_addresses, struct error *err)
{
	AUTO(client_close) struct client client = { loop };
	int r = tls_for_member(identity, &client.tls, err);
	if (r < 0 || !validity_holds(client.tls->validity, clock_wall_ms()))
		return r;
	add_addresses(&client.sockets, first_addresses);
	add_addresses(&client.sockets, learnt_addresses);
	add_addresses(&client.sockets, &identity->managers);
	log_warning("%s was copied or moved during this boot; waiting until the managers say that no other agent is "
		    "%s; if you moved it, you can instead remove the file " INSTANCE_FILE " there and start again",
		    instance->data_dir, identity->name);
	struct client_call call = { .method = METHOD_CLAIM,
				    .body = &(struct node_claim){ .instance = instance->id },
				    .search_ms = LEADER_SEARCH_MS,
				    .has_fallback = true };
	struct error answer;
	while ((r = client_call(&client, &call, NULL, &answer)) == -EAGAIN)
		uv_sleep(NEXT_CLAIM_MS);
	/* Any other failure, such as a manager that is too old or a node that was removed, is the session's to meet. */
	return r == -EEXIST ? instance_turn_away(instance, answer.message, err) : 0;
}
