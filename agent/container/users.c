/* Resolves a container's user and groups from the files in its image. */
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#include "agent/container/bundle.h"
#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

static void close_file(FILE **file)
{
	if (*file)
		fclose(*file);
}

/* Opens /etc/passwd or /etc/group, unless it is too large or could block, as a pipe or a file in /proc can. */
static FILE *open_table(int root, const char *path)
{
	AUTO_CLOSE int found = file_open_in_root(root, path, O_PATH);
	struct stat status;
	if (found < 0 || fstat(found, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
	    status.st_size > (off_t)(16 * MIB))
		return NULL;
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", found);
	return fopen(link, "re");
}

static bool parse_id(const char *text, uint32_t *ret)
{
	struct error ignored;
	return count_parse(text, 0, INT32_MAX, ret, &ignored) == 0;
}

static int find_group(int root, const char *name, gid_t *ret, struct error *err)
{
	if (parse_id(name, ret))
		return 0;
	AUTO(close_file) FILE *table = open_table(root, "/etc/group");
	for (const struct group *entry; table && (entry = fgetgrent(table));) {
		*ret = entry->gr_gid;
		if (text_equal(entry->gr_name, name))
			return 0;
	}
	return error_set(err, -ENOENT, "its image has no group %.80s", name);
}

static void add_memberships(int root, const char *user, struct account *account)
{
	AUTO(close_file) FILE *table = open_table(root, "/etc/group");
	for (const struct group *entry; table && (entry = fgetgrent(table));)
		for (char **member = entry->gr_mem; *member; member++)
			if (text_equal(*member, user))
				ARRAY_PUSH(&account->groups, entry->gr_gid);
}

int container_find_account(int root, const char *user, const string_array *group_add, struct account *account,
			   struct error *err)
{
	AUTO_FREE char *copy = xstrdup(user);
	char *group = copy;
	const char *name = text_or(strsep(&group, ":"), "0");
	bool is_number = parse_id(name, &account->uid);
	AUTO(close_file) FILE *table = open_table(root, "/etc/passwd");
	const struct passwd *entry = NULL;
	while (table && (entry = fgetpwent(table)))
		if (is_number ? entry->pw_uid == account->uid : text_equal(entry->pw_name, name))
			break;
	if (!entry && !is_number && !text_equal(name, "root"))
		return error_set(err, -ENOENT, "its image has no user %.80s", name);
	/* As in Docker, a uid without an entry gets group 0, which many images rely on. */
	*account = (struct account){ .switches = true,
				     .uid = entry ? entry->pw_uid : account->uid,
				     .gid = entry ? entry->pw_gid : 0,
				     .home = xstrdup(text_or(entry ? entry->pw_dir : NULL, "/")) };
	text_mend_utf8(account->home);
	if (!text_is_empty(group) && find_group(root, group, &account->gid, err) < 0)
		return -ENOENT;
	ARRAY_PUSH(&account->groups, account->gid);
	if (entry && text_is_empty(group))
		add_memberships(root, entry->pw_name, account);
	ARRAY_EACH(added, group_add)
		if (find_group(root, *added, ARRAY_ADD(&account->groups), err) < 0)
			return -ENOENT;
	return 0;
}

int bundle_find_account(struct bundle *bundle, struct error *err)
{
	const char *user = text_or(bundle->spec->user, text_or(member_text(bundle->of_image, "User"), "0"));
	return container_find_account(bundle->image_root, user, &bundle->container->group_add, &bundle->account, err);
}

json_t *account_to_json(const struct account *account)
{
	json_t *groups = json_array();
	ARRAY_EACH(group, &account->groups)
		json_array_append_new(groups, json_integer(*group));
	return json_pack("{s:I,s:I,s:o}", "uid", (json_int_t)account->uid, "gid", (json_int_t)account->gid,
			 "additionalGids", groups);
}
