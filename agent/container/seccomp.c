/* A container's seccomp filter: the service's own profile, or the system's, amended to agree with Docker's. */
#include <sched.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "agent/container/bundle.h"
#include "agent/container/support.h"
#include "proto/base/text.h"
#include "proto/model/privileges.h"

#define NAMESPACE_FLAGS                                                                                                \
	(CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWCGROUP)

/* These rows replace what the system's profile says of their calls. */
static const struct amendment {
	const char *calls;
	const char *capabilities; /* any one of them allows the calls; NULL allows them to every container */
	int error;
} amendments[] = {
	{ "futex_waitv io_pgetevents vmsplice" },
	{ "unshare setns mount umount umount2 pivot_root fsopen fsconfig fsmount fspick move_mount open_tree "
	  "mount_setattr keyctl quotactl_fd",
	  "CAP_SYS_ADMIN", EPERM },
	/* The flags of clone3 cannot be filtered. With ENOSYS, libc falls back on clone. */
	{ "clone3", "CAP_SYS_ADMIN", ENOSYS },
	{ "bpf", "CAP_SYS_ADMIN CAP_BPF", EPERM },
	{ "perf_event_open", "CAP_SYS_ADMIN CAP_PERFMON", EPERM },
	{ "syslog", "CAP_SYS_ADMIN CAP_SYSLOG", EPERM },
	{ "reboot", "CAP_SYS_BOOT", EPERM },
	{ "add_key request_key", "", EPERM },
};

static bool list_has(const json_t *list, const char *word)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (text_equal(json_string_value(json_array_get(list, i)), word))
			return true;
	return false;
}

/* Returns how many conditions in a rule's `includes` or `excludes` hold here. `*ret_count` is how many it has. */
static size_t conditions_met(const json_t *conditions, const json_t *capabilities, const char *machine,
			     size_t *ret_count)
{
	const json_t *arches = json_object_get(conditions, "arches"), *needed = json_object_get(conditions, "caps");
	bool is_our_arch = false;
	for (size_t i = 0; i < json_array_size(arches); i++)
		is_our_arch |= arch_is_same(text_or(json_string_value(json_array_get(arches, i)), ""), machine);
	size_t met = is_our_arch;
	for (size_t i = 0; i < json_array_size(needed); i++)
		met += list_has(capabilities, json_string_value(json_array_get(needed, i)));
	*ret_count = (json_array_size(arches) > 0) + json_array_size(needed);
	return met;
}

/* Adds a profile's rule as the runtime takes it. Older profiles have one `name` to a rule. */
static void add_profile_rule(json_t *rules, json_t *rule, const json_t *withheld)
{
	json_t *name, *names = json_array(), *all = json_object_get(rule, "names");
	size_t index;
	json_array_foreach(all, index, name)
		if (!list_has(withheld, json_string_value(name)))
			json_array_append(names, name);
	if (!text_is_empty(member_text(rule, "name")))
		json_array_append(names, json_object_get(rule, "name"));
	json_t *arguments = json_object_get(rule, "args");
	json_auto_t *kept =
		json_pack("{s:o,s:O*,s:O*,s:O*}", "names", names, "action", json_object_get(rule, "action"), "errnoRet",
			  json_object_get(rule, "errnoRet"), "args", json_is_array(arguments) ? arguments : NULL);
	if (json_array_size(names) > 0)
		json_array_append(rules, kept);
}

/* Adds a rule that allows the calls, or with an `error` fails them, and returns it. */
static json_t *add_rule(json_t *rules, const char *calls, int error)
{
	json_t *rule =
		json_pack("{s:o,s:s,s:o*}", "names", json_words(calls), "action",
			  error ? "SCMP_ACT_ERRNO" : "SCMP_ACT_ALLOW", "errnoRet", error ? json_integer(error) : NULL);
	json_array_append_new(rules, rule);
	return rule;
}

/* Adds a rule for clone where its flags, under the mask, have this value. They are the second argument on s390. */
static void add_clone_rule(json_t *rules, const char *machine, int mask, int value, int error)
{
	json_object_set_new(add_rule(rules, "clone", error), "args",
			    json_pack("[{s:i,s:i,s:i,s:s}]", "index", text_after(machine, "s390") ? 1 : 0, "value",
				      mask, "valueTwo", value, "op", "SCMP_CMP_MASKED_EQ"));
}

/* Adds the amendments' rules, and the names of their calls to `amended`. */
static void add_amendments(json_t *rules, const json_t *capabilities, const char *machine, json_t *amended)
{
	for (const struct amendment *row = amendments; row < amendments + COUNT_OF(amendments); row++) {
		json_auto_t *enough = json_words(text_or(row->capabilities, "")), *calls = json_words(row->calls);
		bool is_allowed = !row->capabilities;
		for (size_t i = 0; i < json_array_size(enough); i++)
			is_allowed |= list_has(capabilities, json_string_value(json_array_get(enough, i)));
		/* Runtimes may refuse a rule that only repeats the default, which is ENOSYS. */
		if (is_allowed || row->error != ENOSYS)
			add_rule(rules, row->calls, is_allowed ? 0 : row->error);
		json_array_extend(amended, calls);
	}
	if (list_has(capabilities, "CAP_SYS_ADMIN"))
		return;
	json_array_append_new(amended, json_string("clone"));
	add_clone_rule(rules, machine, NAMESPACE_FLAGS, 0, 0);
	for (int flag = CLONE_NEWNET; flag > 0; flag >>= 1)
		if (flag & NAMESPACE_FLAGS)
			add_clone_rule(rules, machine, flag, flag, EPERM);
}

static json_t *rules_of(const json_t *profile, bool is_amended, const json_t *capabilities, const char *machine)
{
	json_auto_t *amended = json_array();
	json_t *rule, *rules = json_array(), *all = json_object_get(profile, "syscalls");
	if (is_amended)
		add_amendments(rules, capabilities, machine, amended);
	size_t index, count;
	json_array_foreach(all, index, rule) {
		size_t barring = conditions_met(json_object_get(rule, "excludes"), capabilities, machine, &count);
		size_t met = conditions_met(json_object_get(rule, "includes"), capabilities, machine, &count);
		if (barring == 0 && met == count)
			add_profile_rule(rules, rule, amended);
	}
	return rules;
}

/* Parses the system's profile only when its file has changed. Launches never overlap, so they can share it. */
static json_t *load_system_profile(json_error_t *why)
{
	static json_t *profile;
	static struct stat loaded;
	struct stat now = { 0 };
	if (stat(SECCOMP_PROFILE, &now) < 0 || !profile || now.st_ino != loaded.st_ino ||
	    now.st_size != loaded.st_size || memcmp(&now.st_ctim, &loaded.st_ctim, sizeof(now.st_ctim)) != 0) {
		json_decref(profile);
		profile = json_load_file(SECCOMP_PROFILE, 0, why);
		loaded = now;
	}
	return json_incref(profile);
}

int bundle_add_seccomp(struct bundle *bundle, const json_t *capabilities, struct error *err)
{
	const char *own = security_option(bundle->container, "seccomp");
	if (own ? text_equal(own, UNCONFINED) : bundle->container->privileged)
		return 0;
	json_error_t why;
	json_auto_t *profile = own ? json_loads(own, 0, &why) : load_system_profile(&why);
	if (!profile)
		return error_set(err, -EIO, "cannot read %s: %s", own ? "its seccomp profile" : SECCOMP_PROFILE,
				 why.text);
	if (!own)
		json_object_update_new(
			profile, json_pack("{s:s,s:i}", "defaultAction", "SCMP_ACT_ERRNO", "defaultErrnoRet", ENOSYS));
	struct utsname system = { 0 };
	uname(&system);
	/* The filter always covers the native architecture. This adds its 32-bit companion. */
	const char *others = arch_is_same(system.machine, "amd64")   ? "SCMP_ARCH_X86_64 SCMP_ARCH_X86"
			     : arch_is_same(system.machine, "arm64") ? "SCMP_ARCH_AARCH64 SCMP_ARCH_ARM"
								     : "";
	json_t *filter =
		json_pack("{s:O,s:O*,s:O*,s:o,s:o}", "defaultAction", json_object_get(profile, "defaultAction"),
			  "defaultErrnoRet", json_object_get(profile, "defaultErrnoRet"), "flags",
			  json_object_get(profile, "flags"), "architectures", json_words(others), "syscalls",
			  rules_of(profile, !own, capabilities, system.machine));
	if (json_object_set_new(bundle->platform, "seccomp", filter) < 0)
		return error_set(err, -EINVAL, "its seccomp profile has no defaultAction");
	return 0;
}
