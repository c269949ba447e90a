/* The command line of `paddock fleet`. */
#include "tools/fleet/fleet.h"
#include "tools/paddock/daemon_options.h"
#include "tools/paddock/logging.h"
#include "tools/paddock/paddock.h"

static int run_fleet(const struct options *options, struct error *err)
{
	AUTO(daemon_options_clear) struct daemon_options common = { 0 };
	if (daemon_options_read(options, NULL, &common, err) < 0)
		return -EINVAL;
	if (!option_given(options, "nodes"))
		return error_set(err, -EINVAL, "expected --nodes FILE");
	return fleet_run(&(struct fleet_options){ .data_dir = common.data_dir,
						  .nodes_file = option_value(options, "nodes"),
						  .join = common.join,
						  .token = common.has_token ? &common.token : NULL },
			 err);
}

static const struct option_row fleet_options[] = {
	DATA_DIR_OPTION, JOIN_OPTIONS, { "nodes", "FILE", "one node a line, in JSON" }, LOG_OPTIONS, { 0 },
};

const struct paddock_command fleet_command = {
	.name = "fleet",
	.usage = "--data-dir DIR --join HOST:PORT --token TOKEN --nodes FILE",
	.summary = "simulated nodes, which speak the real protocol and run nothing",
	.options = fleet_options,
	.run = run_fleet,
};
