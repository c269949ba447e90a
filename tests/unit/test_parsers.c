#include <signal.h>

#include "proto/base/cpuset.h"
#include "proto/base/units.h"
#include "proto/model/constraint.h"
#include "proto/wire/address.h"
#include "proto/wire/token.h"
#include "tests/check.h"

static uint64_t parsed(int (*parse)(const char *, uint64_t *, struct error *), const char *text)
{
	uint64_t value = 0;
	assert_works(parse(text, &value, &err));
	return value;
}

static void quantities(void **state)
{
	assert_int_equal(parsed(size_parse, "1.5G"), 1536 * MIB);
	assert_int_equal(parsed(size_parse, "512mb"), 512 * MIB);
	assert_int_equal(parsed(size_parse, "2 GiB"), 2048 * MIB);
	assert_int_equal(parsed(size_parse, "100"), 100);
	assert_int_equal(parsed(duration_parse, "1h1m30.5s"), 3690500);
	assert_int_equal(parsed(duration_parse, "0"), 0);
	assert_int_equal(parsed(cpus_parse, ".25"), NANO_PER_CPU / 4);
	assert_string_equal(duration_text(90000).text, "1m30s");
	assert_string_equal(size_text(1536 * MIB).text, "1.5 GiB");
	static const char *const bad[] = { "", "-1", "1e3", "1,5", "ten", "5x", ".", "99999999999999999999999" };
	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		uint64_t value;
		assert_refused(size_parse(bad[i], &value, &err), "expected a size");
		assert_refused(duration_parse(bad[i], &value, &err), "expected a duration");
		assert_refused(cpus_parse(bad[i], &value, &err), "expected a number of CPUs");
		assert_refused(count_parse(bad[i], 0, 9, &(uint32_t){ 0 }, &err),
			       "expected a whole number from 0 to 9");
	}
	assert_refused(duration_parse("10", &(uint64_t){ 0 }, &err), "expected a duration");
}

static void signals(void **state)
{
	int number = 0;
	assert_works(signal_parse("sigusr1", &number, &err));
	assert_int_equal(number, SIGUSR1);
	assert_works(signal_parse("2", &number, &err));
	assert_int_equal(number, SIGINT);
	assert_refused(signal_parse("SIGNAL", &number, &err), "expected a signal");
}

static void cpu_lists(void **state)
{
	AUTO_CPUSET hwloc_bitmap_t set = cpuset_of("010,2-3,11");
	AUTO_FREE char *text = cpuset_text(set);
	assert_string_equal(text, "2-3,10-11");
	static const char *const bad[] = { "3-", "-3", "3-1", "1,", ",1", "1 2", "a", "8192", "0-4294967296" };
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_refused(cpuset_parse(bad[i], set, &err), "expected a CPU list");
}

static void addresses_and_tokens(void **state)
{
	struct address address;
	assert_works(address_parse("[::]:7000", &address, &err));
	assert_true(address_is_wildcard(&address));
	assert_works(address_parse("db-1.example:80", &address, &err));
	assert_string_equal(address.host, "db-1.example");
	static const char *const bad[] = { "host", ":80", "host:0", "host:65536", "::1:80", "a b:80", "[::1:80" };
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_refused(address_parse(bad[i], &address, &err), "expected HOST:PORT");

	struct token token = { { 1, 2, 0xff }, { 3, 4 } }, back;
	AUTO_FREE char *text = token_text(&token);
	assert_works(token_parse(text, &back, &err));
	assert_memory_equal(&token, &back, sizeof(token));
	text[strlen(text) - 1] = '\0';
	assert_refused(token_parse(text, &back, &err), "not a join token");
}

static bool met(const char *text)
{
	struct label from_agent[] = { { "disk", "SSD" }, { "zone", "a" } }, from_ctl = { "zone", "b" };
	struct node node = {
		.id = 0xab,
		.name = "web-1",
		.role = NODE_MANAGER,
		.labels = { &from_ctl, 1 },
		.description = { .address = "10.1.2.3", .os = "linux", .arch = "x86_64", .labels = { from_agent, 2 } }
	};
	AUTO(constraints_clear) constraint_array constraints = { 0 };
	assert_works(constraints_parse(&(string_array){ (char **)&text, 1 }, &constraints, &err));
	return !constraints_unmet(&constraints, &node);
}

static void constraints_mean_what_they_do_in_swarm(void **state)
{
	static const char *const hold[] = {
		"node.role == manager",      "node.Labels.disk==ssd",   "node.labels.zone==b",
		"engine.labels.zone==a",     "node.labels.gpu!=yes",    "node.hostname==WEB-1",
		"node.id==00000000000000ab", "node.ip==10.1.0.0/22",    "node.ip!=10.1.2.4",
		"node.platform.arch==amd64", "node.platform.os==linux", "node.labels.kubernetes.io/hostname==web-1",
	};
	static const char *const fail[] = { "node.labels.DISK==ssd", "node.labels.gpu==yes", "node.hostname==web*",
					    "node.ip==10.1.0.0/23", "node.ip==fd00::/8" };
	for (size_t i = 0; i < COUNT_OF(hold); i++)
		if (!met(hold[i]))
			fail_msg("%s should hold", hold[i]);
	for (size_t i = 0; i < COUNT_OF(fail); i++)
		if (met(fail[i]))
			fail_msg("%s should not hold", fail[i]);
}

static void constraints_that_could_never_match_are_refused(void **state)
{
	static const char *const bad[][2] = {
		{ "node.hostnam==a", "did you mean node.hostname?" },
		{ "zone==a", "did you mean node.labels.NAME?" },
		{ "node.role=manager", "expected KEY==VALUE" },
		{ "node.role==boss", "worker or manager" },
		{ "node.ip==10.1", "an IP address" },
		{ "node.labels.a==", "expected a value" },
		{ "node.labels.==a", "unknown key" },
		{ "node.labels.a==\"b\"", "without quotes" },
	};
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_refused(constraints_parse(&(string_array){ (char **)bad[i], 1 }, &(constraint_array){ 0 }, &err),
			       bad[i][1]);
}

static void text_never_reaches_a_terminal_as_control_codes(void **state)
{
	AUTO_BUFFER struct buffer out = { 0 };
	static const char text[] = "é\x1b[2J\xc2\x9b\xff\n";
	text_add_printable(&out, text, strlen(text));
	assert_string_equal(buffer_text(&out), "é\\x1b[2J\\xc2\\x9b\\xff\\x0a");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(quantities),
		cmocka_unit_test(signals),
		cmocka_unit_test(cpu_lists),
		cmocka_unit_test(addresses_and_tokens),
		cmocka_unit_test(constraints_mean_what_they_do_in_swarm),
		cmocka_unit_test(constraints_that_could_never_match_are_refused),
		cmocka_unit_test(text_never_reaches_a_terminal_as_control_codes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
