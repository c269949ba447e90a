/* The command line of `paddock simulate`. */
#include "tools/fleet/simulate.h"
#include "tools/fleet/json_lines.h"
#include "tools/paddock/paddock.h"

static int answer_line(void *data, json_t *scenario, struct error *err)
{
	json_auto_t *answer = NULL;
	if (simulate_scenario(scenario, &answer, err) < 0)
		return -EINVAL;
	if (json_dumpf(answer, stdout, JSON_COMPACT | JSON_ENSURE_ASCII) < 0 || putchar('\n') < 0 ||
	    fflush(stdout) != 0)
		return error_errno(err, "cannot write the answer");
	return 0;
}

static int run_simulate(const struct options *options, struct error *err)
{
	return json_lines_read(options->operands.items[0], answer_line, NULL, err);
}

static const struct option_row no_options[] = { { 0 } };

const struct paddock_command simulate_command = {
	.name = "simulate",
	.usage = "FILE",
	.summary = "the scheduler on each scenario of a file, or of - for standard input, with no cluster",
	.options = no_options,
	.run = run_simulate,
	.operands = 1,
};
