#include "agent/launch/account.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "proto/base/text.h"
#include "proto/base/units.h"

enum { NOBODY = 65534, MOST_GROUPS = 256 };

static bool parse_id(const char *text, uint32_t *ret)
{
	struct error ignored;
	return count_parse(text, 0, UINT32_MAX - 1, ret, &ignored) == 0; /* -1 would mean "unchanged" */
}

static void add_groups(const struct passwd *entry, struct account *account)
{
	gid_t groups[MOST_GROUPS];
	int count = MOST_GROUPS;
	getgrouplist(entry->pw_name, account->gid, groups, &count);
	for (int i = 0; i < MIN(count, MOST_GROUPS); i++)
		ARRAY_PUSH(&account->groups, groups[i]);
}

static int find_group(const char *group, gid_t *ret, struct error *err)
{
	if (parse_id(group, ret))
		return 0;
	const struct group *entry = getgrnam(group);
	if (!entry)
		return error_set(err, -ENOENT, "this node has no group %.80s", group);
	*ret = entry->gr_gid;
	return 0;
}

int account_find(const char *user, struct account *ret, struct error *err)
{
	bool is_root = geteuid() == 0;
	AUTO_FREE char *copy = text_is_empty(user) ? xasprintf("%u", is_root ? NOBODY : geteuid()) : xstrdup(user);
	char *group = copy;
	const char *name = strsep(&group, ":");
	bool is_number = parse_id(name, &ret->uid);
	const struct passwd *entry = is_number ? getpwuid(ret->uid) : getpwnam(name);
	if (!entry && !is_number)
		return error_set(err, -ENOENT, "this node has no user %.80s", name);
	/* A uid without an entry gets the gid of the same number, so it never ends up in root's group. */
	ret->uid = entry ? entry->pw_uid : ret->uid;
	ret->gid = entry ? entry->pw_gid : ret->uid;
	ret->home = xstrdup(entry ? entry->pw_dir : "/");
	ret->switches = is_root;
	if (entry && !group && is_root)
		add_groups(entry, ret);
	if (group && find_group(group, &ret->gid, err) < 0)
		return -ENOENT;
	if (!is_root && (ret->uid != geteuid() || (group && ret->gid != getegid())))
		return error_set(err, -EPERM, "cannot run as %.80s, because this node's agent is not root", user);
	return 0;
}

void account_clear(struct account *account)
{
	array_clear(&account->groups);
	free(account->home);
}
