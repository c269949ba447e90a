#include "proto/model/spec_edit.h"

#include "proto/base/cpuset.h"
#include "proto/base/text.h"

int spec_set_cpuset(struct service_spec *spec, const char *list, struct error *err)
{
	AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_new();
	if (cpuset_parse(list, cpus, err) < 0)
		return -EINVAL;
	uint32_t count = cpuset_count(cpus);
	if (!spec->cpuset && count == 0)
		return 0;
	if (!spec->cpuset && spec->exclusive_cpus != 0 && spec->exclusive_cpus != count)
		return error_set(err, -EINVAL, "it names %u CPU%s, and the service asks for %u exclusive", count,
				 plural(count), spec->exclusive_cpus);
	free(spec->cpuset);
	spec->cpuset = count > 0 ? cpuset_text(cpus) : NULL;
	spec->exclusive_cpus = count;
	return 0;
}

void spec_set_registry_auth(struct service_spec *spec, const char *secret)
{
	for (size_t i = spec->documents.count; i-- > 0;) {
		struct document_use *use = &spec->documents.items[i];
		if (text_equal(use->target, REGISTRY_AUTH_TARGET)) {
			schema_clear(&document_use_schema, use);
			ARRAY_REMOVE(&spec->documents, use);
		}
	}
	if (*secret)
		*ARRAY_ADD(&spec->documents) = (struct document_use){ DOCUMENT_SECRET, xstrdup(secret),
								      .target = xstrdup(REGISTRY_AUTH_TARGET) };
}
