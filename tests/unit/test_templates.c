#include "proto/base/id.h"
#include "proto/model/template.h"
#include "tests/check.h"

static void assert_expands(const char *template, uint32_t slot, const char *expected)
{
	struct label labels[] = { { "com.example.tier", "front" }, { "loop", "{{.Task.Slot}}" }, { "team", "blue" } };
	struct node node = { .id = 2, .name = "n1", .description = { .os = "linux", .arch = "x86_64" } };
	struct template_context context = { .service_id = 1,
					    .service = "web",
					    .labels = &(label_array){ labels, COUNT_OF(labels) },
					    .node = &node,
					    .task_id = 3,
					    .slot = slot };
	AUTO_FREE char *text = xstrdup(template);
	assert_works(template_check(text, &err));
	template_expand(&text, &context);
	assert_string_equal(text, expected);
}

static void every_field_expands(void **state)
{
	assert_expands("{{.Service.Name}}-{{ .Task.Slot }}@{{.Node.Hostname}}", 7, "web-7@n1");
	assert_expands("{{.Node.Platform.OS}}/{{.Node.Platform.Architecture}}", 7, "linux/x86_64");
	assert_expands("{{.Service.ID}}", 7, id_text(1).text);
	assert_expands("{{.Node.ID}}", 7, id_text(2).text);
	assert_expands("{{.Task.ID}}", 7, id_text(3).text);
	AUTO_FREE char *name = xasprintf("web.7.%s", id_text(3).text);
	assert_expands("{{.Task.Name}}", 7, name);
}

static void the_slot_of_a_global_task_is_its_node(void **state)
{
	assert_expands("{{.Task.Slot}}", 0, id_text(2).text);
}

static void labels_and_literals_are_not_expanded_again(void **state)
{
	assert_expands("{{.Service.Labels.team}} {{index .Service.Labels \"com.example.tier\"}}", 1, "blue front");
	assert_expands("[{{.Service.Labels.absent}}]", 1, "[]");
	assert_expands("{{.Service.Labels.loop}}", 1, "{{.Task.Slot}}");
	assert_expands("{{\"{{\"}}.Task.Slot}} {{`a\\b`}}", 1, "{{.Task.Slot}} a\\b");
	assert_expands("{\"a\": {\"b\": 1}}", 1, "{\"a\": {\"b\": 1}}");
}

static void anything_else_in_braces_is_refused(void **state)
{
	static const char *const texts[] = {
		"{{",
		"{{}}",
		"{{.Task.Slot",
		"{{.Task.slot}}",
		"{{.Service.Labels.}}",
		"{{.Service.Labels.a.b}}",
		"{{index .Service.Labels}}",
		"{{\"}}",
		"{{\"a\\n\"}}",
		"{{.Task.Slot | len}}",
	};
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		assert_refused(template_check(texts[i], &err), "expected a template");
}

static void a_repeated_label_cannot_outgrow_a_launch(void **state)
{
	AUTO_FREE char *long_value = xasprintf("%*s", 100000, "");
	struct label label = { "a", long_value };
	struct label variables[] = { { "A", "{{.Service.Labels.a}}{{.Service.Labels.a}}" },
				     { "B", "{{.Service.Labels.a}}" } };
	struct service_spec spec = { .labels = { &label, 1 }, .environment = { variables, 1 } };
	assert_works(spec_templates_check_size("web", &spec, &err));
	spec.environment.count = 2;
	assert_refused(spec_templates_check_size("web", &spec, &err), "expand to at most 256");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_field_expands),
		cmocka_unit_test(the_slot_of_a_global_task_is_its_node),
		cmocka_unit_test(labels_and_literals_are_not_expanded_again),
		cmocka_unit_test(anything_else_in_braces_is_refused),
		cmocka_unit_test(a_repeated_label_cannot_outgrow_a_launch),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
