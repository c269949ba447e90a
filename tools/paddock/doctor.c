/* `paddock doctor`: probes this host as an agent would, and prints the result of each check. */
#include "tools/paddock/doctor.h"

#include <signal.h>
#include <unistd.h>

#include "agent/isolate/hierarchy.h"
#include "agent/node/discover.h"
#include "proto/base/files.h"
#include "proto/base/json.h"
#include "proto/base/text.h"
#include "tools/paddock/offer.h"
#include "tools/paddock/paddock.h"

static const struct enum_name finding_state_names[] = {
	{ FINDING_OK, "ok" }, { FINDING_WARNING, "warning" }, { FINDING_MISSING, "missing" }, { 0 }
};

static bool reads_as_v2(const char *root, struct host *host)
{
	AUTO_FREE char *listed = file_read_trimmed_in(root, "cgroup.controllers");
	AUTO(string_array_clear) string_array has = { 0 };
	text_split(text_or(listed, ""), " ", &has);
	if (!text_listed(&has, "cpuset") || !text_listed(&has, "cpu") || !text_listed(&has, "memory"))
		return false;
	host->machine.enforcement = ENFORCEMENT_CGROUP_V2;
	host->machine.limits_hugepages = text_listed(&has, "hugetlb");
	return true;
}

static void try_cgroups(struct host *host)
{
	/* Block signals, so that Ctrl-C cannot leave the trial's cgroups behind. */
	sigset_t all, before;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	struct cgroups cgroups = { 0 };
	cgroups_open(&cgroups, (uint64_t)getpid(), &host->why_no_cgroups);
	cgroups_close(&cgroups);
	sigprocmask(SIG_SETMASK, &before, NULL);
	host->machine.enforcement = cgroups.enforcement;
	host->machine.limits_hugepages = cgroups.limits_hugepages;
	string_array_clear(&cgroups.roots);
}

static void look_at_cgroups(struct host *host)
{
	AUTO_FREE char *v1 = own_cgroup_directory("cpuset");
	AUTO_FREE char *v2 = v1 ? NULL : own_cgroup_directory(NULL);
	AUTO_FREE char *type = v2 ? file_read_trimmed_in(v2, "cgroup.type") : NULL;
	host->has_cgroup_v1 = v1 != NULL;
	/*
	 * In the top cgroup of v2, only read. A trial there would enable controllers for the whole machine, which can
	 * reset every process's affinity.
	 */
	if (v2 && !type && access(v2, W_OK) == 0) {
		if (!reads_as_v2(v2, host))
			error_format(&host->why_no_cgroups,
				     "the kernel lacks one of the controllers cpuset, cpu and memory");
		return;
	}
	try_cgroups(host);
	/* A login shell's cgroup says little about the one that systemd would give the agent. */
	if (v2 && host->machine.enforcement == ENFORCEMENT_AFFINITY && geteuid() == 0 &&
	    file_exists("/run/systemd/system"))
		host->needs_unit = reads_as_v2("/sys/fs/cgroup", host);
}

static void host_clear(struct host *host)
{
	schema_clear(&node_description_schema, &host->machine);
}

/* Escapes the text, which may contain the names of processes. Empty text becomes null. */
static json_t *printable(const struct buffer *text)
{
	AUTO_BUFFER struct buffer safe = { 0 };
	text_add_printable(&safe, buffer_text(text), text->size);
	return text->size > 0 ? json_string(buffer_text(&safe)) : json_null();
}

static json_t *run_checks(const struct host *host, size_t *missing)
{
	json_t *rows = json_array();
	for (const struct check *check = doctor_checks; check->name; check++) {
		struct finding finding = { 0 };
		check->run(host, &finding);
		*missing += finding.state == FINDING_MISSING;
		json_array_append_new(rows,
				      json_pack("{s:s, s:s, s:o, s:o}", "name", check->name, "state",
						enum_name(finding_state_names, (int)finding.state), "message",
						printable(&finding.message), "advice", printable(&finding.advice)));
		buffer_clear(&finding.message);
		buffer_clear(&finding.advice);
	}
	return rows;
}

static void print_table(const json_t *rows)
{
	static const char line[] = "%-14s  %-7s  %s\n";
	printf(line, "CHECK", "STATE", "MESSAGE");
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i), *advice = json_object_get(row, "advice");
		printf(line, member_text(row, "name"), member_text(row, "state"), member_text(row, "message"));
		if (json_is_string(advice))
			printf(line, "", "     ->", json_string_value(advice));
	}
}

static int run_doctor(const struct options *options, struct error *err)
{
	static const struct enum_name format_names[] = { { false, "table" }, { true, "json" }, { 0 } };
	int is_json;
	if (enum_parse(format_names, text_or(option_value(options, "format"), "table"), &is_json, err) < 0)
		return error_prefix(err, -EINVAL, "--format");
	struct offer offer;
	AUTO(string_array_clear) string_array devices = { 0 };
	AUTO(host_clear) struct host host = { 0 };
	AUTO(string_array_clear) string_array cdi_directories = { 0 };
	option_values(options, "cdi-dir", &cdi_directories);
	int r = offer_read(options, &offer, &devices, err);
	AUTO(device_sources_clear) struct device_sources sources = { devices, { cdi_directories } };
	host.devices = &sources;
	r = r ?: node_discover(&offer, &sources, &host.machine, err);
	if (r < 0)
		return r;
	look_at_cgroups(&host);
	size_t missing = 0;
	json_auto_t *rows = run_checks(&host, &missing);
	if (is_json) {
		json_dumpf(rows, stdout, JSON_INDENT(2));
		putchar('\n');
	} else {
		print_table(rows);
	}
	if (fflush(stdout) != 0 && errno != EPIPE)
		return error_errno(err, "cannot write the output");
	if (missing > 0)
		return error_set(err, -ENOTSUP, "%zu thing%s missing; an agent would run, but not take every task",
				 missing, missing == 1 ? " is" : "s are");
	return 0;
}

static const struct option_row doctor_options[] = {
	OFFER_OPTIONS,
	{ "format", "table|json", "a table for people (the default), or JSON for scripts" },
	{ 0 },
};

const struct paddock_command doctor_command = {
	.name = "doctor",
	.usage = "[OPTIONS]",
	.summary = "an agent's probes: what this host can enforce, and what to do about the rest",
	.options = doctor_options,
	.run = run_doctor,
};
