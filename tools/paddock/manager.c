/* The command line of `paddock manager`. */
#include "manager/manager.h"
#include "manager/bootstrap/restore.h"
#include "proto/base/text.h"
#include "proto/wire/address.h"
#include "tools/paddock/daemon_options.h"
#include "tools/paddock/logging.h"
#include "tools/paddock/paddock.h"
#include "tools/paddock/readiness.h"

static int check_addresses(const char *listen, const char *advertise, struct error *err)
{
	struct address address;
	if (listen && address_parse(listen, &address, err) < 0)
		return error_prefix(err, -EINVAL, "--listen");
	if (address_parse(advertise, &address, err) < 0)
		return error_prefix(err, -EINVAL, "--advertise");
	if (address_is_wildcard(&address))
		return error_set(err, -EINVAL,
				 "others cannot dial %s; give --advertise HOST:PORT with an address that they can",
				 advertise);
	return 0;
}

static int run_manager(const struct options *options, struct error *err)
{
	AUTO(daemon_options_clear) struct daemon_options common = { 0 };
	if (daemon_options_read(options, "manager", &common, err) < 0)
		return -EINVAL;
	const char *listen = option_value(options, "listen"), *restore = option_value(options, "restore"),
		   *advertise = text_or(option_value(options, "advertise"), listen);
	bool init = option_given(options, "init"), forces = option_given(options, "force-new-cluster");
	if (!listen && !forces)
		return error_set(err, -EINVAL, "expected --listen HOST:PORT");
	if (advertise && check_addresses(listen, advertise, err) < 0)
		return -EINVAL;
	if (init + (common.join.count > 0) + (restore != NULL) > 1)
		return error_set(err, -EINVAL, "give only one of --init, --join and --restore");
	if (option_given(options, "key-file") && !restore)
		return error_set(err, -EINVAL, "--key-file goes with --restore");
	struct manager_options given = { .data_dir = common.data_dir,
					 .listen = listen,
					 .advertise = advertise,
					 .name = common.name,
					 .name_was_given = option_given(options, "name"),
					 .init = init,
					 .join = common.join,
					 .token = common.has_token && !init && !restore ? &common.token : NULL,
					 .restore = restore,
					 .key_file = option_value(options, "key-file"),
					 .metrics = option_value(options, "metrics"),
					 .docker_listen = option_value(options, "docker-listen"),
					 .on_ready = readiness_announce };
	return forces ? force_new_cluster(&given, err) : manager_run(&given, err);
}

static const struct option_row manager_options[] = {
	DATA_DIR_OPTION,
	{ "listen", "HOST:PORT", "the one port for managers and agents" },
	{ "advertise", "HOST:PORT", "where others reach it (default: --listen)" },
	{ "docker-listen", "HOST:PORT", "serve Docker's API there too, to contexts, under mutual TLS" },
	{ "init", NULL, "found a cluster, unless the directory belongs to one" },
	{ "restore", "BACKUP", "become the only manager of a backed-up cluster, unless the directory belongs to one" },
	{ "key-file", "FILE", "the backup's key (default: BACKUP.key)" },
	{ "force-new-cluster", NULL,
	  "make this stopped manager the only one, and exit; for when the quorum is lost for good" },
	JOIN_OPTIONS,
	NAME_OPTION,
	METRICS_OPTION,
	LOG_OPTIONS,
	{ 0 },
};

const struct paddock_command manager_command = {
	.name = "manager",
	.usage = "--data-dir DIR --listen HOST:PORT [--init | --join HOST:PORT --token TOKEN | --restore BACKUP] "
		 "[OPTIONS]",
	.summary = "a manager, which keeps the cluster's state and places tasks",
	.options = manager_options,
	.run = run_manager,
};
