/* A volume's `driver_opts`: what reaches mount(2), and what is refused. */
#include <sys/mount.h>

#include "proto/model/storage.h"
#include "tests/check.h"

static int read_options(const char *type, const char *device, const char *o, struct storage **ret, struct error *err)
{
	AUTO(labels_clear) label_array options = { 0 };
	labels_set(&options, "type", type);
	labels_set(&options, "device", device);
	labels_set(&options, "o", o);
	AUTO(flaw_clear) struct flaw flaw = { 0 };
	return storage_from_options(&options, ret, &flaw) < 0 ? flaw_tell(&flaw, err) : 0;
}

static void options_become_flags_a_server_and_data(void **state)
{
	static const struct {
		const char *type, *device, *o;
		unsigned long flags;
		const char *server, *data;
	} cases[] = {
		{ "nfs", ":/x", "addr=nas,nolock,soft,rw", 0, "nas", "nolock,soft" },
		{ "nfs4", "nas.example:/x", "ro, vers=4.2,noac,nofail", MS_RDONLY, "nas.example", "vers=4.2,noac" },
		{ "nfs", "[fd00::1]:/x", "ro,rw,noatime,relatime", MS_RELATIME, "fd00::1", "" },
		{ "nfs", "a:/x", "addr=b,sloppy,novel=1", 0, "b", "sloppy,novel=1" },
		{ "cifs", "//nas/s", "password=a,,ro,,,file_mode=0660", 0, "nas", "file_mode=0660,password=a,,ro,," },
		{ "none", "/srv", "rbind,nodev", MS_BIND | MS_REC | MS_NODEV, "", "" },
		{ "tmpfs", "tmpfs", "size=50%,uid={{.Task.Slot}}", 0, "", "size=50%,uid={{.Task.Slot}}" },
		{ "ext4", "/dev/sdb", "data=journal,sync", MS_SYNCHRONOUS, "", "data=journal" },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct storage *storage = NULL;
		assert_works(read_options(cases[i].type, cases[i].device, cases[i].o, &storage, &err));
		AUTO(mount_call_clear) struct mount_call call;
		storage_mount_call(storage, &call);
		assert_int_equal(call.flags, cases[i].flags);
		assert_string_equal(text_or(call.server, ""), cases[i].server);
		assert_string_equal(call.data, cases[i].data);
		schema_free(&storage_schema, storage);
	}
}

static void bad_options_are_refused_without_their_passwords(void **state)
{
	static const char *const cases[][4] = {
		{ "", ":/x", "", "both type and device" },
		{ "NFS!", ":/x", "", "type: expected a file system" },
		{ "nfs", ":/x", "soft", "o: expected the server" },
		{ "nfs", "/x", "addr=nas", "device: expected :/PATH" },
		{ "nfs", ":/x", "addr=-n as", "a host name or an address" },
		{ "nfs", ":/x", "addr=nas,timeo=soon", "expected timeo=NUMBER" },
		{ "nfs", ":/x", "addr=nas,vers=5", "expected vers=2|3|4" },
		{ "nfs", ":/x", "addr=nas,soft=1", "expected soft alone" },
		{ "nfs", ":/x", "addr=nas,password=hunter2", "takes no password" },
		{ "cifs", "//me:hunter2@nas/s", "", "expected //SERVER/SHARE" },
		{ "cifs", "//nas", "", "expected //SERVER/SHARE" },
		{ "cifs", "//nas/s", "password=a,hunter2", "a comma is written twice" },
		{ "cifs", "//nas/s", "password=hunter2,dir_mode=999", "in octal" },
		{ "cifs", "//nas/s", "credentials=/root/smb", "no credentials file" },
		{ "none", "srv", "bind", "device: expected an absolute path" },
		{ "none", "/srv", "", "needs `o: bind`" },
		{ "none", "/srv", "bind,uid=1", "unknown mount option \"uid\"" },
		{ "tmpfs", "tmpfs", "size=lots", "expected size=SIZE" },
		{ "ext4", "/dev/sdb", "remount", "cannot be mounted with remount" },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct storage *storage;
		struct error err = { "" };
		assert_int_equal(read_options(cases[i][0], cases[i][1], cases[i][2], &storage, &err), -EINVAL);
		assert_contains(err.message, cases[i][3]);
		assert_null(strstr(err.message, "hunter2"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(options_become_flags_a_server_and_data),
		cmocka_unit_test(bad_options_are_refused_without_their_passwords),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
