#include "agent/isolate/hierarchy.h"

#include "proto/base/files.h"
#include "proto/base/text.h"

static const char *chosen_parent;

static void read_lines(const char *path, string_array *lines)
{
	AUTO_FREE char *content = file_read_trimmed(path);
	text_split(text_or(content, ""), "\n", lines);
}

static bool names(const char *comma_list, const char *controller)
{
	AUTO(string_array_clear) string_array listed = { 0 };
	text_split(comma_list, ",", &listed);
	return text_listed(&listed, controller);
}

/* Lines are ID:CONTROLLERS:PATH, with no controllers for v2. */
static char *own_path(const string_array *lines, const char *controller)
{
	ARRAY_EACH(line, lines) {
		AUTO_FREE char *copy = xstrdup(*line);
		char *rest = copy;
		strsep(&rest, ":");
		const char *controllers = strsep(&rest, ":");
		if (rest && (controller ? names(controllers, controller) : *controllers == '\0'))
			return xstrdup(rest);
	}
	return NULL;
}

/* Lines of mountinfo are ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS. */
static char *directory_in(const string_array *lines, const char *controller, const char *path)
{
	char *found = NULL;
	ARRAY_EACH(line, lines) {
		if (!strstr(*line, " - cgroup") || (controller && !strstr(*line, controller)))
			continue;
		AUTO(string_array_clear) string_array words = { 0 };
		text_split(*line, " ", &words);
		if (!path || words.count < 9 ||
		    !text_equal(words.items[words.count - 3], controller ? "cgroup" : "cgroup2") ||
		    (controller && !names(words.items[words.count - 1], controller)))
			continue;
		const char *below = text_equal(words.items[3], "/") ? path : text_after(path, words.items[3]);
		if (below && (*below == '/' || *below == '\0')) {
			free(found); /* a later mount may hide an earlier one */
			found = xasprintf("%s%s", words.items[4], text_equal(below, "/") ? "" : below);
		}
	}
	return found;
}

static char *directory_of(const char *controller, const char *path)
{
	AUTO(string_array_clear) string_array mounts = { 0 };
	read_lines("/proc/self/mountinfo", &mounts);
	return directory_in(&mounts, controller, path);
}

void own_cgroup_directories(const char *const *controllers, size_t count, string_array *ret)
{
	AUTO(string_array_clear) string_array memberships = { 0 };
	AUTO(string_array_clear) string_array mounts = { 0 };
	read_lines("/proc/self/cgroup", &memberships);
	read_lines("/proc/self/mountinfo", &mounts);
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *path = !controllers[i] && chosen_parent ? xstrdup(chosen_parent)
									: own_path(&memberships, controllers[i]);
		char *directory = directory_in(&mounts, controllers[i], path);
		if (directory)
			ARRAY_PUSH(ret, directory);
	}
}

char *own_cgroup_directory(const char *controller)
{
	AUTO_ARRAY string_array found = { 0 };
	own_cgroup_directories(&controller, 1, &found);
	return found.count > 0 ? found.items[0] : NULL;
}

char *cpuset_directory(const char *cgroup)
{
	return directory_of("cpuset", cgroup) ?: directory_of(NULL, cgroup);
}

int cgroup_parent_choose(const char *cgroup, struct error *err)
{
	AUTO(string_array_clear) string_array parts = { 0 };
	text_split(cgroup, "/", &parts);
	if (cgroup[0] != '/' || text_listed(&parts, ".") || text_listed(&parts, ".."))
		return error_set(err, -EINVAL, "expected a path as /proc/self/cgroup has them, not \"%.80s\"", cgroup);
	AUTO_FREE char *v1 = own_cgroup_directory("cpuset");
	if (v1)
		return 0;
	AUTO_FREE char *directory = directory_of(NULL, cgroup);
	if (!directory || !file_exists(directory))
		return error_set(err, -ENOENT, "there is no cgroup %s", cgroup);
	chosen_parent = cgroup;
	return 0;
}

bool cgroup_parent_is_chosen(void)
{
	return chosen_parent != NULL;
}
