#include "tools/fleet/json_lines.h"

#include "proto/base/text.h"

static int read_line(const char *text, int (*each)(void *data, json_t *line, struct error *err), void *data,
		     struct error *err)
{
	if (text[strspn(text, " \t\r\n")] == '\0')
		return 0;
	json_error_t problem;
	json_auto_t *line = json_loads(text, JSON_REJECT_DUPLICATES, &problem);
	if (!json_is_object(line))
		return error_set(err, -EINVAL, "expected one JSON object on the line%s%s", line ? "" : ": ",
				 line ? "" : problem.text);
	return each(data, line, err);
}

int json_lines_read(const char *path, int (*each)(void *data, json_t *line, struct error *err), void *data,
		    struct error *err)
{
	bool is_input = text_equal(path, "-");
	FILE *file = is_input ? stdin : fopen(path, "re");
	if (!file)
		return error_set(err, -EINVAL, "cannot read %s: %s", path, strerror(errno));
	AUTO_FREE char *text = NULL;
	size_t capacity = 0, number = 0;
	int r = 0;
	while (r == 0 && getline(&text, &capacity, file) >= 0) {
		const char *after_bom = number++ == 0 ? text_after(text, "\xef\xbb\xbf") : NULL;
		r = read_line(after_bom ? after_bom : text, each, data, err);
	}
	if (r < 0)
		error_format_prefix(err, "%s:%zu", is_input ? "standard input" : path, number);
	else if (ferror(file))
		r = error_set(err, -EINVAL, "cannot read %s: %s", path, strerror(errno));
	if (!is_input)
		fclose(file);
	return r;
}
