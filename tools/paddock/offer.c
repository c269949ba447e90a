#include "tools/paddock/offer.h"

#include "proto/base/units.h"

int offer_read(const struct options *options, struct offer *ret, string_array *devices, struct error *err)
{
	*ret = (struct offer){ .cpus = option_value(options, "cpus"),
			       .reserved_cpus = option_value(options, "reserved-cpus"),
			       .shared_cpus = option_value(options, "shared-cpus"),
			       .offered_isolated = option_value(options, "offer-isolated") };
	option_values(options, "device", devices);
	return option_quantity(options, "reserved-memory", size_parse, &ret->reserved_memory, err);
}
