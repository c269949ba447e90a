#include "proto/model/container.h"

static const struct field container_fields[] = {
	FIELD(container, 1, image, KIND_STRING),
};
const struct schema container_schema = SCHEMA(container, container_fields);
