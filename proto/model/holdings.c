#include "proto/model/holdings.h"

#include "proto/base/text.h"

static const struct enum_name share_kind_names[] = {
	{ SHARE_MEMORY, "memory" }, { SHARE_HUGEPAGES, "hugepages" }, { SHARE_NANO_CPUS, "nano_cpus" }, { 0 }
};

static const struct field numa_share_fields[] = {
	FIELD(numa_share, 1, numa, KIND_U32),
	FIELD(numa_share, 2, kind, KIND_ENUM, .names = share_kind_names),
	FIELD_AS(numa_share, 3, page_bytes, "size", KIND_U64),
	FIELD(numa_share, 4, amount, KIND_U64),
};
const struct schema numa_share_schema = SCHEMA(numa_share, numa_share_fields);

static const struct field holdings_fields[] = {
	FIELD(holdings, 1, cpus, KIND_STRING, .optional = true),
	FIELD(holdings, 2, mems, KIND_STRING, .optional = true),
	LABELS_FIELD(holdings, 3, devices),
	LABELS_FIELD(holdings, 4, named_resources),
	FIELD(holdings, 5, shares, KIND_STRUCT, .array = true, .schema = &numa_share_schema),
};
const struct schema holdings_schema = SCHEMA(holdings, holdings_fields);

void holdings_addresses(const struct holdings *holdings, string_array *ret)
{
	ARRAY_EACH(of_resource, &holdings->devices)
		text_split(of_resource->value, ",", ret);
}
