/* A container's capabilities, masked paths and seccomp filter, following Docker's defaults. */
#include <sched.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include "agent/container/bundle.h"
#include "agent/container/support.h"
#include "proto/base/text.h"

#define MASKED_PATHS                                                                                                   \
	"/proc/asound /proc/acpi /proc/interrupts /proc/kcore /proc/keys /proc/latency_stats /proc/timer_list "        \
	"/proc/timer_stats /proc/sched_debug /proc/scsi /sys/firmware /sys/devices/virtual/powercap"
#define READ_ONLY_PATHS "/proc/bus /proc/fs /proc/irq /proc/sys /proc/sysrq-trigger"
/* These calls need CAP_SYS_ADMIN, as in Docker. The system's seccomp profile would allow them to any container. */
#define FOR_ADMINS                                                                                                     \
	"clone clone3 unshare setns mount umount umount2 pivot_root fsopen fsconfig fsmount fspick move_mount "        \
	"open_tree mount_setattr keyctl"
#define NAMESPACE_FLAGS                                                                                                \
	(CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWCGROUP)

static bool list_has(const json_t *list, const char *word)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (text_equal(json_string_value(json_array_get(list, i)), word))
			return true;
	return false;
}

static json_t *capabilities_of(const struct container *container)
{
	json_t *list = json_array();
	uint64_t bits = container_capabilities(container);
	for (unsigned long i = 0; capability_names[i]; i++)
		if (bits >> i & 1 && prctl(PR_CAPBSET_READ, i) == 1)
			json_array_append_new(list, json_sprintf("CAP_%s", capability_names[i]));
	return list;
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

static void add_rule(json_t *rules, json_t *rule, const json_t *withheld)
{
	json_t *name, *names = json_array(), *all = json_object_get(rule, "names");
	size_t index;
	json_array_foreach(all, index, name)
		if (!list_has(withheld, json_string_value(name)))
			json_array_append(names, name);
	json_t *arguments = json_object_get(rule, "args");
	json_auto_t *kept =
		json_pack("{s:o,s:O*,s:O*,s:O*}", "names", names, "action", json_object_get(rule, "action"), "errnoRet",
			  json_object_get(rule, "errnoRet"), "args", json_is_array(arguments) ? arguments : NULL);
	if (json_array_size(names) > 0)
		json_array_append(rules, kept);
}

static json_t *rules_of(const json_t *profile, const json_t *capabilities, const char *machine)
{
	bool is_admin = list_has(capabilities, "CAP_SYS_ADMIN");
	json_auto_t *withheld = json_words(is_admin ? "" : FOR_ADMINS);
	json_t *rule, *rules = json_array(), *all = json_object_get(profile, "syscalls");
	size_t index, count;
	json_array_foreach(all, index, rule) {
		size_t barring = conditions_met(json_object_get(rule, "excludes"), capabilities, machine, &count);
		size_t met = conditions_met(json_object_get(rule, "includes"), capabilities, machine, &count);
		if (barring == 0 && met == count)
			add_rule(rules, rule, withheld);
	}
	/*
	 * Allow clone without namespace flags, which are the second argument on s390. The flags of clone3 cannot be
	 * filtered, so it fails with ENOSYS, and libc falls back on clone.
	 */
	if (!is_admin)
		json_array_append_new(rules,
				      json_pack("{s:[s],s:s,s:[{s:i,s:i,s:i,s:s}]}", "names", "clone", "action",
						"SCMP_ACT_ALLOW", "args", "index", text_after(machine, "s390") ? 1 : 0,
						"value", NAMESPACE_FLAGS, "valueTwo", 0, "op", "SCMP_CMP_MASKED_EQ"));
	return rules;
}

static json_t *filter_of(const json_t *profile, const json_t *capabilities)
{
	struct utsname system = { 0 };
	uname(&system);
	/* The filter always covers the native architecture. This adds its 32-bit companion. */
	const char *others = arch_is_same(system.machine, "amd64")   ? "SCMP_ARCH_X86_64 SCMP_ARCH_X86"
			     : arch_is_same(system.machine, "arm64") ? "SCMP_ARCH_AARCH64 SCMP_ARCH_ARM"
								     : "";
	return json_pack("{s:s,s:i,s:o,s:o}", "defaultAction", "SCMP_ACT_ERRNO", "defaultErrnoRet", ENOSYS,
			 "architectures", json_words(others), "syscalls",
			 rules_of(profile, capabilities, system.machine));
}

int bundle_add_security(struct bundle *bundle, struct error *err)
{
	json_error_t why;
	json_auto_t *profile = json_load_file(SECCOMP_PROFILE, 0, &why);
	if (!profile)
		return error_set(err, -EIO, "cannot read " SECCOMP_PROFILE ": %s", why.text);
	json_auto_t *capabilities = capabilities_of(bundle->container);
	json_auto_t *held = bundle->account.uid == 0 ? json_incref(capabilities) : json_array();
	json_object_update_new(bundle->process, json_pack("{s:{s:O,s:O,s:O},s:b}", "capabilities", "bounding",
							  capabilities, "effective", held, "permitted", held,
							  "noNewPrivileges", bundle->container->no_new_privileges));
	json_object_update_new(bundle->platform,
			       json_pack("{s:o,s:o,s:o}", "maskedPaths", json_words(MASKED_PATHS), "readonlyPaths",
					 json_words(READ_ONLY_PATHS), "seccomp", filter_of(profile, capabilities)));
	return 0;
}
