#include "proto/model/host_name.h"

#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/model/template.h"

enum { LONGEST_KERNEL_NAME = 64 };

/* In a hosts file a blank begins another name, a line break another entry, and # a comment. */
static int check_characters(const char *kind, const char *name, struct error *err)
{
	for (const char *at = text_or(name, ""); *at; at++) {
		if ((unsigned char)*at > ' ' && *at != '#' && *at != '\x7f')
			continue;
		AUTO_BUFFER struct buffer shown = { 0 };
		text_add_printable(&shown, name, MIN(strlen(name), 80));
		return error_set(err, -EINVAL, "expected a %s without blanks, control characters or #, not \"%s\"",
				 kind, buffer_text(&shown));
	}
	return 0;
}

static int check_name(const char *kind, const char *name, struct error *err)
{
	if (check_characters(kind, name, err) < 0)
		return -EINVAL;
	if (name && strlen(name) > LONGEST_KERNEL_NAME)
		return error_set(err, -EINVAL, "expected a %s of at most %d bytes, not one of %zu", kind,
				 LONGEST_KERNEL_NAME, strlen(name));
	return 0;
}

int host_name_check_template(const struct service_definition *service, struct error *err)
{
	if (template_check(service->spec.hostname, err) < 0)
		return -EINVAL;
	AUTO_FREE char *name = xstrdup(text_or(service->spec.hostname, ""));
	template_expand(&name, &(struct template_context){ .service = service->name,
							   .labels = &service->spec.labels,
							   .node = &(struct node){ .name = "node" },
							   .slot = 1 });
	return check_characters("host name", name, err);
}

int domain_name_check(const char *name, struct error *err)
{
	return check_name("domain name", name, err);
}

int host_names_check(const struct service_spec *spec, struct error *err)
{
	if (check_name("host name", spec->hostname, err) < 0)
		return -EINVAL;
	return spec->container ? domain_name_check(spec->container->domainname, err) : 0;
}

char *host_name_in_full(const struct service_spec *spec, uint64_t task)
{
	const char *domain = spec->container ? text_or(spec->container->domainname, "") : "";
	return xasprintf("%s%s%s", text_or(spec->hostname, id_text(task).text), *domain ? "." : "", domain);
}
