#include "proto/model/mount_options.h"

#include <ctype.h>
#include <sys/mount.h>

#include "proto/base/text.h"

#define ANY_ATIME (MS_NOATIME | MS_RELATIME | MS_STRICTATIME)

static const struct {
	const char *name;
	unsigned long sets, clears;
} flag_options[] = {
	{ "ro", MS_RDONLY },
	{ "rw", 0, MS_RDONLY },
	{ "nosuid", MS_NOSUID },
	{ "suid", 0, MS_NOSUID },
	{ "nodev", MS_NODEV },
	{ "dev", 0, MS_NODEV },
	{ "noexec", MS_NOEXEC },
	{ "exec", 0, MS_NOEXEC },
	{ "sync", MS_SYNCHRONOUS },
	{ "async", 0, MS_SYNCHRONOUS },
	{ "dirsync", MS_DIRSYNC },
	{ "noatime", MS_NOATIME, ANY_ATIME },
	{ "relatime", MS_RELATIME, ANY_ATIME },
	{ "strictatime", MS_STRICTATIME, ANY_ATIME },
	{ "atime", 0, MS_NOATIME },
	{ "norelatime", 0, MS_RELATIME },
	{ "nostrictatime", 0, MS_STRICTATIME },
	{ "nodiratime", MS_NODIRATIME },
	{ "diratime", 0, MS_NODIRATIME },
	{ "lazytime", MS_LAZYTIME },
	{ "nolazytime", 0, MS_LAZYTIME },
	{ "bind", MS_BIND },
	{ "rbind", MS_BIND | MS_REC },
	/* These are the defaults here, or mean something only in /etc/fstab. */
	{ "defaults" },
	{ "private" },
	{ "rprivate" },
	{ "nomand" },
	{ "auto" },
	{ "noauto" },
	{ "nofail" },
	{ "_netdev" },
};

/*
 * The options of each file system, up to Linux 6.12. A word is NAME, ?NAME if noNAME exists too, or NAME=FORM. The form
 * is # for a number, 8 for an octal one, K for one that may have a unit, * for any text, or a list of choices.
 */
#define SELINUX_OPTIONS " context=* fscontext=* defcontext=* rootcontext=*"
static const char *const known_options[] = {
	[FILE_SYSTEM_OTHER] = "",
	[FILE_SYSTEM_BIND] = "",
	[FILE_SYSTEM_TMPFS] = "size=K nr_blocks=K nr_inodes=K mode=8 uid=# gid=# mpol=* inode32 inode64 noswap "
			      "huge=never|always|within_size|advise quota usrquota grpquota" SELINUX_OPTIONS,
	[FILE_SYSTEM_NFS] =
		"addr=* clientaddr=* port=# proto=tcp|tcp6|udp|udp6|rdma|rdma6 tcp udp rdma nconnect=# max_connect=# "
		"nfsvers=2|3|4|4.0|4.1|4.2 vers=2|3|4|4.0|4.1|4.2 minorversion=# v2 v3 v4 v4.0 v4.1 v4.2 "
		"hard soft softerr ?softreval timeo=# retrans=# retry=* bg fg ?intr sloppy rsize=# wsize=# bsize=# "
		"?ac actimeo=# acregmin=# acregmax=# acdirmin=# acdirmax=# ?cto lookupcache=all|none|pos|positive "
		"?lock local_lock=all|flock|posix|none ?acl ?posix ?rdirplus ?resvport ?sharecache ?migration ?fsc "
		"fsc=* ?trunkdiscovery ?alignwrite write=lazy|eager|wait sec=* xprtsec=none|tls|mtls namlen=# "
		"mountaddr=* mounthost=* mountport=# mountproto=* mountvers=#" SELINUX_OPTIONS,
	[FILE_SYSTEM_CIFS] =
		"addr=* ip=* port=# srcaddr=* username=* user=* domain=* dom=* domainauto guest sec=* multiuser "
		"vers=1.0|2.0|2.1|3|3.0|3.02|3.0.2|3.1.1|3.11|default ver=* sign seal signloosely ignore_signature "
		"uid=# gid=# cruid=# backupuid=# backupgid=# ?forceuid ?forcegid file_mode=8 dir_mode=8 dirmode=8 "
		"?perm ?dynperm ?setuids ?acl cifsacl idsfromsid setuidfromacl modefromsid modesid ?user_xattr "
		"iocharset=* ?mapchars ?mapposix ?sfu mfsymlinks reparse=* nocase ignorecase ?unix ?linux ?posix "
		"?posixpaths ?serverino nodfs nodelete nosparse ?brl forcemand forcemandatorylock nolease locallease "
		"cache=strict|loose|none|ro|singleclient noac fsc actimeo=# acregmax=# acdirmax=# closetimeo=# "
		"?handlecache max_cached_dirs=# ?strictsync rsize=# wsize=# bsize=# rasize=# esize=# ?hard ?soft "
		"?intr retrans=# echo_interval=# handletimeout=# ?persistenthandles ?resilienthandles max_credits=# "
		"?multichannel max_channels=# rdma compress witness nosharesock ?tcpnodelay noblocksend noautotune "
		"rwpidforward snapshot=# netbiosname=* servern=* unc=* prefixpath=* upcall_target=* "
		"sloppy" SELINUX_OPTIONS,
};

enum file_system file_system_named(const char *type)
{
	if (text_equal(type, "nfs") || text_equal(type, "nfs4"))
		return FILE_SYSTEM_NFS;
	if (text_equal(type, "cifs") || text_equal(type, "smb3"))
		return FILE_SYSTEM_CIFS;
	return text_equal(type, "tmpfs") ? FILE_SYSTEM_TMPFS : FILE_SYSTEM_OTHER;
}

bool mount_flag_apply(const char *option, unsigned long *flags)
{
	for (size_t i = 0; i < COUNT_OF(flag_options); i++) {
		if (text_equal(option, flag_options[i].name)) {
			*flags = (*flags & ~flag_options[i].clears) | flag_options[i].sets;
			return true;
		}
	}
	return false;
}

static bool has_form(const char *value, const char *form)
{
	size_t digits = strspn(value, *form == '8' ? "01234567" : "0123456789");
	if (text_equal(form, "*") || strstr(value, "{{"))
		return true;
	if (text_equal(form, "#") || text_equal(form, "8"))
		return digits > 0 && !value[digits];
	if (text_equal(form, "K"))
		return digits > 0 && (!value[digits] ||
				      (strchr("kmgtpe%", tolower((unsigned char)value[digits])) && !value[digits + 1]));
	AUTO(string_array_clear) string_array choices = { 0 };
	text_split(form, "|", &choices);
	return text_listed(&choices, value);
}

static const char *form_text(const char *form)
{
	return text_equal(form, "#")   ? "NUMBER"
	       : text_equal(form, "8") ? "MODE, in octal"
	       : text_equal(form, "K") ? "SIZE, such as 64m"
	       : text_equal(form, "*") ? "VALUE"
				       : form;
}

/* Returns -ENOENT if no option has the name, and -EINVAL if one has but the value does not suit it. */
static int look_up(enum file_system kind, const char *option, struct error *err)
{
	AUTO_FREE char *name = xstrndup(option, strcspn(option, "="));
	const char *value = strchr(option, '=');
	AUTO(string_array_clear) string_array words = { 0 };
	text_split(known_options[kind], " ", &words);
	struct suggestion suggestion = { .word = name };
	int r = -ENOENT;
	ARRAY_EACH(word, &words) {
		char *form = *word + (**word == '?');
		const char *known = strsep(&form, "=");
		suggestion_offer(&suggestion, known);
		if (!text_equal(name, known) && !(**word == '?' && text_equal(text_after(name, "no"), known)))
			continue;
		if (form ? value && has_form(value + 1, form) : !value)
			return 0;
		r = error_set(err, -EINVAL, "expected %s%s%s, not \"%.80s\"", name, form ? "=" : " alone",
			      form ? form_text(form) : "", option);
	}
	if (r != -ENOENT)
		return r;
	for (size_t i = 0; i < COUNT_OF(flag_options); i++)
		suggestion_offer(&suggestion, flag_options[i].name);
	if (suggestion_is_close(&suggestion))
		return error_set(err, r, "unknown mount option \"%.80s\"; did you mean %s?", name, suggestion.best);
	return error_set(err, r, "unknown mount option \"%.80s\"", name);
}

static bool is_credentials_file(enum file_system kind, const char *option)
{
	return kind == FILE_SYSTEM_CIFS && (text_after(option, "credentials=") || text_after(option, "cred="));
}

bool mount_option_is_known(enum file_system kind, const char *option)
{
	struct error ignored;
	return is_credentials_file(kind, option) || look_up(kind, option, &ignored) != -ENOENT;
}

int mount_option_check(enum file_system kind, const char *option, bool is_sloppy, struct error *err)
{
	if (mount_flag_apply(option, &(unsigned long){ 0 }))
		return 0;
	if (text_equal(option, "remount") || text_equal(option, "move") || text_equal(option, "shared") ||
	    text_equal(option, "rshared"))
		return error_set(err, -EINVAL, "a volume cannot be mounted with %s", option);
	if (is_credentials_file(kind, option))
		return error_set(err, -EINVAL, "the kernel reads no credentials file; give username= and password=");
	int r = kind == FILE_SYSTEM_OTHER ? 0 : look_up(kind, option, err);
	return r == -ENOENT && is_sloppy ? 0 : r < 0 ? -EINVAL : 0;
}
