#include "tools/paddock/offer.h"

#include "proto/base/units.h"

int offer_read(const struct options *options, struct offer *ret, string_array *devices, struct error *err)
{
	*ret = (struct offer){ option_value(options, "cpus"), option_value(options, "reserved-cpus"),
			       option_value(options, "shared-cpus"), option_value(options, "offer-isolated") };
	option_values(options, "device", devices);
	return option_quantity(options, "reserved-memory", size_parse, &ret->reserved_memory, err);
}
