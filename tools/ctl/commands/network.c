/* The commands of the noun `network`. */
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/stack/networks.h"
#include "tools/ctl/flags/flag_parts.h"
#include "tools/ctl/output/output.h"

static int read_driver_option(const char *text, struct network *network, struct error *err)
{
	const char *encrypted = text_equal(text, ENCRYPTED_OPTION) ? "" : text_after(text, ENCRYPTED_OPTION "=");
	if (encrypted) {
		network->encrypted = encrypted_option_is_on(encrypted);
		return 0;
	}
	const char *mtu = text_after(text, MTU_OPTION "=");
	if (!mtu)
		return error_set(err, -EINVAL,
				 "--opt: expected " ENCRYPTED_OPTION " or " MTU_OPTION "=BYTES, not \"%.80s\"", text);
	if (count_parse(mtu, LEAST_MTU, MOST_MTU, &network->mtu, err) < 0)
		return error_prefix(err, -EINVAL, "--opt " MTU_OPTION);
	return 0;
}

static int create(struct ctl *ctl)
{
	SCOPED(services_put, put);
	struct network *network = ARRAY_ADD(&put.networks);
	const char *subnet = option_value(&ctl->options, "subnet"), *driver = option_value(&ctl->options, "driver");
	*network = (struct network){ .name = xstrdup(ctl->operands.items[0]),
				     .subnet = subnet ? xstrdup(subnet) : NULL,
				     .internal = option_given(&ctl->options, "internal") };
	flag_labels_read(&ctl->options, "label", &network->labels);
	ARRAY_EACH(use, &ctl->options.used)
		if (text_equal(use->row->name, "opt") && read_driver_option(use->value, network, &ctl->err) < 0)
			return -EINVAL;
	if (driver && !text_equal(driver, "overlay") && !text_equal(driver, "bridge"))
		return error_set(&ctl->err, -EINVAL, "--driver: expected overlay or bridge, not \"%.80s\"", driver);
	if (!text_equal(network_meant_by(network->name), network->name))
		return error_set(&ctl->err, -EINVAL, "the network name %s is reserved: it stands for the network %s",
				 network->name, network_meant_by(network->name));
	if (network_check(network, &ctl->err) < 0)
		return -EINVAL;
	return ctl_change(ctl, METHOD_SERVICES_PUT, &put, AWAIT_NOTHING);
}

static int list(struct ctl *ctl)
{
	static const struct column columns[] = {
		{ "ID", "id" },
		{ "NAME", "name" },
		{ "STACK", "stack" },
		{ "SUBNET", "subnet" },
		{ "INTERNAL", "internal" },
		{ "ENCRYPTED", "encrypted" },
		{ "USED", "addresses_used" },
		{ "FREE", "addresses_free" },
		{ 0 },
	};
	return print_listing(ctl, METHOD_NETWORK_LIST, &(struct query){ 0 }, columns);
}

static int inspect(struct ctl *ctl)
{
	return print_listing(ctl, METHOD_NETWORK_LIST, &(struct query){ ctl->operands }, NULL);
}

static int remove_networks(struct ctl *ctl)
{
	return ctl_change(ctl, METHOD_NETWORKS_REMOVE, &(struct removal){ ctl->operands }, AWAIT_NOTHING);
}

static const struct option_row network_options[] = {
	{ "subnet", "CIDR", "its addresses (default: a free /22 of 10.192.0.0/11)" },
	{ "internal", NULL, "no way out: its containers reach only one another" },
	{ "opt", "KEY=VALUE", "as in Docker: " ENCRYPTED_OPTION ", or " MTU_OPTION " to limit its containers' MTU",
	  'o' },
	{ "label", "KEY=VALUE", "a label of the network" },
	{ "driver", "overlay|bridge", "as in Docker; they mean the same here" },
	{ "attachable", NULL, "as in Docker; any service may join any network" },
	{ 0 },
};

const struct ctl_command network_commands[] = {
	{ .verb = "create",
	  .usage = "NAME",
	  .summary = "make a network, which stacks can use as external",
	  .run = create,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = 1,
	  .options = network_options },
	{ .verb = "ls", .usage = "", .summary = "list networks", .run = list, .kind = COMMAND_READS },
	{ .verb = "inspect",
	  .usage = "NETWORK...",
	  .summary = "show networks with their tasks' addresses",
	  .run = inspect,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER },
	{ .verb = "rm",
	  .usage = "NETWORK...",
	  .summary = "remove networks that no service uses",
	  .run = remove_networks,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER },
	{ 0 },
};
