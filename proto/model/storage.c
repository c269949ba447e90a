#include "proto/model/storage.h"

#include <sys/mount.h>

#include "proto/base/text.h"
#include "proto/model/mount_options.h"
#include "proto/model/template.h"

/* mount(2) reads one page of options, and the server's address must fit in it too. */
enum { LONGEST_OPTIONS = 4000, LONGEST_DEVICE = 4000 };
#define TYPE_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789._-"
#define SERVER_LETTERS TYPE_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ:%"

static bool is_password(const char *option)
{
	static const char *const prefixes[] = { "password=", "password2=", "pass=", "secret=" };
	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (strncasecmp(option, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

/* Splits `o` at its commas, and puts the passwords aside. Within one, CIFS reads two commas as a comma. */
static void set_options(struct storage *storage, const char *text)
{
	struct buffer shown = { 0 }, hidden = { 0 };
	while (*(text += strspn(text, ", \t\n"))) {
		const char *end = strchrnul(text, ',');
		while (is_password(text) && end[0] == ',' && end[1] == ',')
			end = strchrnul(end + 2, ',');
		struct buffer *to = is_password(text) ? &hidden : &shown;
		buffer_separate(to, ",");
		buffer_add(to, text, (size_t)(end - text));
		text = end;
	}
	storage->options = buffer_take_text(&shown);
	storage->passwords = buffer_take(&hidden);
}

static char *without_brackets(const char *host, size_t length)
{
	bool has_them = length > 2 && host[0] == '[' && host[length - 1] == ']';
	return has_them ? xstrndup(host + 1, length - 2) : xstrndup(host, length);
}

/* The server in NFS's SERVER:/PATH or CIFS's //SERVER/SHARE, or NULL. */
static char *server_in_device(const struct storage *storage)
{
	const char *device = storage->device;
	enum file_system kind = file_system_named(storage->type);
	if (kind == FILE_SYSTEM_CIFS && strspn(device, "/\\") == 2)
		return without_brackets(device + 2, strcspn(device + 2, "/\\"));
	const char *path = kind == FILE_SYSTEM_NFS ? strstr(device, ":/") : NULL;
	return path && path > device ? without_brackets(device, (size_t)(path - device)) : NULL;
}

void storage_mount_call(const struct storage *storage, struct mount_call *ret)
{
	enum file_system kind = file_system_named(storage->type);
	AUTO(string_array_clear) string_array options = { 0 };
	text_split(storage->options, ",", &options);
	struct buffer data = { 0 };
	*ret = (struct mount_call){ .server = server_in_device(storage) };
	ARRAY_EACH(option, &options) {
		const char *server = text_after(*option, "addr=") ?: text_after(*option, "ip=");
		if (server && (kind == FILE_SYSTEM_NFS || kind == FILE_SYSTEM_CIFS)) {
			free(ret->server);
			ret->server = without_brackets(server, strlen(server));
		} else if (!mount_flag_apply(*option, &ret->flags)) {
			buffer_separate(&data, ",");
			buffer_add_text(&data, *option);
		}
	}
	if (storage->passwords.size > 0) {
		buffer_separate(&data, ",");
		buffer_add(&data, storage->passwords.data, storage->passwords.size);
	}
	ret->data = buffer_take_text(&data);
	if (ret->flags & MS_BIND)
		free(TAKE(ret->server));
}

void mount_call_clear(struct mount_call *call)
{
	free(call->server);
	free(call->data);
}

static int check_options(const struct storage *storage, bool is_bind, struct flaw *flaw)
{
	AUTO(string_array_clear) string_array options = { 0 };
	text_split(storage->options, ",", &options);
	enum file_system kind = is_bind ? FILE_SYSTEM_BIND : file_system_named(storage->type);
	if (storage->passwords.size > 0 && kind != FILE_SYSTEM_CIFS && kind != FILE_SYSTEM_OTHER)
		return flaw_in(flaw, "o", "%s takes no password", is_bind ? "a bind mount" : storage->type);
	if (storage->passwords.size > 0 && memchr(storage->passwords.data, '\0', storage->passwords.size))
		return flaw_in(flaw, "o", "expected a password without a NUL");
	ARRAY_EACH(option, &options) {
		struct error why;
		if (is_password(*option))
			return flaw_in(flaw, "o", "expected the password apart from the other options");
		if (template_check(*option, &why) == 0 &&
		    mount_option_check(kind, *option, text_listed(&options, "sloppy"), &why) == 0)
			continue;
		/* A comma that was not doubled makes the rest of a password look like an option. */
		if (storage->passwords.size > 0 && !mount_option_is_known(kind, *option))
			return flaw_in(
				flaw, "o",
				"option %td, not counting the password, is unknown; it is not shown, since it may "
				"be part of a password, in which a comma is written twice",
				option - options.items + 1);
		return flaw_in(flaw, "o", "%s", why.message);
	}
	return 0;
}

static int check_device(const struct storage *storage, const struct mount_call *call, struct flaw *flaw)
{
	const char *device = storage->device;
	enum file_system kind = file_system_named(storage->type);
	if (call->flags & MS_BIND)
		return device[0] == '/' ? 0 : flaw_in(flaw, "device", "expected an absolute path on the node to bind");
	if (text_equal(storage->type, "none") || text_equal(storage->type, "bind"))
		return flaw_in(flaw, "o", "the type %s is for a directory of the node, and needs `o: bind`",
			       storage->type);
	if (kind == FILE_SYSTEM_NFS && !strstr(device, ":/"))
		return flaw_in(flaw, "device", "expected :/PATH or SERVER:/PATH");
	size_t host = strspn(device, "/\\") == 2 ? strcspn(device + 2, "/\\") : 0;
	if (kind == FILE_SYSTEM_CIFS &&
	    (host == 0 || !device[2 + host] || !device[3 + host] || memchr(device + 2, '@', host)))
		return flaw_in(flaw, "device", "expected //SERVER/SHARE, with the user and the password in `o`");
	if (kind == FILE_SYSTEM_NFS && text_is_empty(call->server))
		return flaw_in(flaw, "o", "expected the server, as addr=SERVER");
	const char *server = call->server;
	if (server && !strstr(server, "{{") && (!*server || *server == '-' || server[strspn(server, SERVER_LETTERS)]))
		return flaw_in(flaw, NULL, "expected the server to be a host name or an address, not \"%.80s\"",
			       server);
	return 0;
}

static int check_storage(const void *object, struct flaw *flaw)
{
	const struct storage *storage = object;
	if (text_is_empty(storage->type) || text_is_empty(storage->device))
		return flaw_in(flaw, NULL, "expected both type and device, as mount(8) takes them");
	if (strlen(storage->type) > 40 || storage->type[strspn(storage->type, TYPE_LETTERS)])
		return flaw_in(flaw, "type", "expected a file system such as nfs, cifs, tmpfs or none");
	if (strlen(storage->device) > LONGEST_DEVICE)
		return flaw_in(flaw, "device", "expected at most %d bytes", LONGEST_DEVICE);
	if (strlen(storage->options) + storage->passwords.size > LONGEST_OPTIONS)
		return flaw_in(flaw, "o", "expected at most %d bytes", LONGEST_OPTIONS);
	struct error why;
	if (template_check(storage->device, &why) < 0)
		return flaw_in(flaw, "device", "%s", why.message);
	AUTO(mount_call_clear) struct mount_call call;
	storage_mount_call(storage, &call);
	return check_options(storage, call.flags & MS_BIND, flaw) ?: check_device(storage, &call, flaw);
}

static const struct field storage_fields[] = {
	FIELD(storage, 1, type, KIND_STRING, .since = CLUSTER_1_1),
	FIELD(storage, 2, device, KIND_STRING, .since = CLUSTER_1_1),
	FIELD_AS(storage, 3, options, "o", KIND_STRING, .since = CLUSTER_1_1),
	FIELD(storage, 4, passwords, KIND_BYTES, .since = CLUSTER_1_1),
};
const struct schema storage_schema = SCHEMA(storage, storage_fields, .check = check_storage);

int storage_from_options(const label_array *driver_opts, struct storage **ret, struct flaw *flaw)
{
	ARRAY_EACH(option, driver_opts) {
		if (text_equal(option->key, "size"))
			return flaw_in(flaw, "size", "volumes have no quotas; for a tmpfs, write size= in `o`");
		if (!text_equal(option->key, "type") && !text_equal(option->key, "device") &&
		    !text_equal(option->key, "o"))
			return flaw_in(flaw, option->key, "the local driver takes only type, device and o");
	}
	struct storage *storage = NEW(struct storage);
	storage->type = xstrdup(text_or(labels_get(driver_opts, "type"), ""));
	storage->device = xstrdup(text_or(labels_get(driver_opts, "device"), ""));
	set_options(storage, text_or(labels_get(driver_opts, "o"), ""));
	if (check_storage(storage, flaw) < 0) {
		schema_free(&storage_schema, storage);
		return -EINVAL;
	}
	*ret = storage;
	return 0;
}
