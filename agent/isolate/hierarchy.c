#include "agent/isolate/hierarchy.h"

#include "proto/base/files.h"
#include "proto/base/text.h"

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
static char *own_path(const char *controller)
{
	AUTO(string_array_clear) string_array lines = { 0 };
	read_lines("/proc/self/cgroup", &lines);
	ARRAY_EACH(line, &lines) {
		char *rest = *line;
		strsep(&rest, ":");
		const char *controllers = strsep(&rest, ":");
		if (rest && (controller ? names(controllers, controller) : *controllers == '\0'))
			return xstrdup(rest);
	}
	return NULL;
}

/* Lines of mountinfo are ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS. */
char *own_cgroup_directory(const char *controller)
{
	AUTO_FREE char *path = own_path(controller);
	AUTO(string_array_clear) string_array lines = { 0 };
	read_lines("/proc/self/mountinfo", &lines);
	char *found = NULL;
	ARRAY_EACH(line, &lines) {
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
