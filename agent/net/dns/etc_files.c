#include "agent/net/dns/etc_files.h"

#include "agent/net/layout.h"
#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

#define USUAL_HOSTS                                                                                                    \
	"127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\nfe00::\tip6-localnet\n"                      \
	"ff00::\tip6-mcastprefix\nff02::1\tip6-allnodes\nff02::2\tip6-allrouters\n"

static void add_line(struct buffer *out, const char *keyword, const struct buffer *words)
{
	if (words->size > 0)
		buffer_printf(out, "%s%s\n", keyword, buffer_text(words));
}

static void add_servers(struct buffer *out, const struct networking *settings, enum network_mode mode,
			const struct resolvers *node)
{
	if (mode == ON_NETWORKS) {
		buffer_printf(out, "nameserver %s\n", ipv4_text(GATEWAY_ADDRESS).text);
		return;
	}
	const string_array *servers = settings->dns.count > 0 ? &settings->dns : &node->server_names;
	ARRAY_EACH(server, servers) {
		bool is_on_loopback = text_after(*server, "127.") || text_equal(*server, "::1");
		if (servers == &settings->dns || mode == ON_HOST_NETWORK || !is_on_loopback)
			buffer_printf(out, "nameserver %s\n", *server);
	}
}

static void add_options(struct buffer *out, const string_array *options, enum network_mode mode)
{
	AUTO_BUFFER struct buffer words = { 0 };
	bool has_ndots = false;
	ARRAY_EACH(option, options) {
		const char *ndots = text_equal(*option, "ndots") ? "" : text_after(*option, "ndots:");
		if (ndots && mode == ON_NETWORKS && (!*ndots || ndots[strspn(ndots, "0123456789")]))
			continue;
		has_ndots |= ndots != NULL;
		buffer_printf(&words, " %s", *option);
	}
	/* With ndots:0 a service's name is tried before any search domain. */
	if (mode == ON_NETWORKS && !has_ndots)
		buffer_add_text(&words, " ndots:0");
	add_line(out, "options", &words);
}

char *resolv_conf_text(const struct networking *settings, enum network_mode mode, const struct resolvers *node)
{
	struct buffer out = { 0 };
	add_servers(&out, settings, mode, node);
	const string_array *search = settings->dns_search.count > 0 ? &settings->dns_search : &node->search;
	AUTO_BUFFER struct buffer domains = { 0 };
	/* A search list of "." stands for none. The node's own keeps glibc from searching the host name's domain. */
	ARRAY_EACH(domain, search)
		if (search == &node->search || !text_equal(*domain, "."))
			buffer_printf(&domains, " %s", *domain);
	add_line(&out, "search", &domains);
	add_options(&out, settings->dns_options.count > 0 ? &settings->dns_options : &node->options, mode);
	ARRAY_EACH(line, &node->other_lines)
		buffer_printf(&out, "%s\n", *line);
	return buffer_take_text(&out);
}

struct hosts_file {
	const struct networking *settings;
	const char *node_hosts; /* the node's own file, on the host's network; otherwise NULL */
	const char *full_name;  /* the host name, with the domain name after it if there is one */
	uint32_t address;       /* the container's own */
	uint32_t host_gateway;
};

static char *hosts_text(const struct hosts_file *file)
{
	struct buffer out = { 0 };
	buffer_add_text(&out, file->node_hosts ? "" : USUAL_HOSTS);
	ARRAY_EACH(host, &file->settings->extra_hosts) {
		const char *equals = strchrnul(*host, '='), *address = equals + (*equals != '\0');
		buffer_printf(&out, "%s\t%.*s\n",
			      text_equal(address, "host-gateway") ? ipv4_text(file->host_gateway).text : address,
			      (int)(equals - *host), *host);
	}
	if (file->node_hosts)
		buffer_printf(&out, "%s\n", file->node_hosts);
	if (!file->full_name)
		return buffer_take_text(&out);
	const char *name = file->full_name, *dot = strchr(name, '.');
	buffer_printf(&out, "%s\t%s%s%.*s\n", ipv4_text(file->address).text, name, dot ? " " : "",
		      dot ? (int)(dot - name) : 0, name);
	return buffer_take_text(&out);
}

char *task_resolv_conf(const struct task_network *network)
{
	AUTO(resolvers_clear) struct resolvers node = { 0 };
	resolvers_add_from_host(&node);
	return resolv_conf_text(&network->options, network->attachments.count > 0 ? ON_NETWORKS : ON_NO_NETWORK, &node);
}

char *task_hosts(const struct member *member, const char *full_name, uint32_t host_gateway)
{
	const struct task_attachment *attachment = member_main_attachment(member);
	return hosts_text(&(struct hosts_file){ .settings = &member->network.options,
						.full_name = full_name,
						.address = attachment ? attachment->address : INADDR_LOOPBACK,
						.host_gateway = attachment ? host_gateway : INADDR_LOOPBACK });
}

static char *read_node_file(const char *path)
{
	struct buffer text = { 0 };
	struct error ignored;
	file_read(path, 16 * MIB, &text, &ignored);
	return buffer_take_text(&text);
}

char *host_network_resolv_conf(const struct networking *settings)
{
	AUTO_FREE char *text = read_node_file("/etc/resolv.conf");
	if (!settings || settings->dns.count + settings->dns_search.count + settings->dns_options.count == 0)
		return TAKE(text);
	AUTO(resolvers_clear) struct resolvers node = { 0 };
	resolvers_add_from_text(&node, text);
	return resolv_conf_text(settings, ON_HOST_NETWORK, &node);
}

char *host_network_hosts(const struct networking *settings, const char *full_name)
{
	AUTO_FREE char *text = read_node_file("/etc/hosts");
	return hosts_text(&(struct hosts_file){ .settings = settings ?: &(struct networking){ .dns.count = 0 },
						.node_hosts = text,
						.full_name = full_name,
						.address = INADDR_LOOPBACK,
						.host_gateway = INADDR_LOOPBACK });
}
