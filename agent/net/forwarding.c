#include "agent/net/forwarding.h"

#include <sys/stat.h>
#include <unistd.h>

#include "agent/net/host_rules.h"
#include "agent/net/namespace.h"
#include "agent/net/netfilter.h"
#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/log.h"
#include "proto/base/text.h"

#define RECORD_FILE "%s/forwarding"
#define IP_FORWARD "ipv4/ip_forward"

static bool is_on(const char *name)
{
	AUTO_FREE char *path = xasprintf("/proc/sys/net/%s", name);
	AUTO_FREE char *value = file_read_trimmed(path);
	return value && !text_equal(value, "0");
}

static char *link_setting(const char *link, const char *name)
{
	return xasprintf("ipv4/conf/%s/%s", link, name);
}

static bool is_on_for_link(const char *link, const char *name)
{
	AUTO_FREE char *setting = link_setting(link, name);
	return is_on(setting);
}

static void list_links(string_array *ret)
{
	directory_list("/proc/sys/net/ipv4/conf", ret);
}

/* A host can be a router by the settings of single links, with ip_forward off. */
static bool host_forwards(void)
{
	AUTO(string_array_clear) string_array links = { 0 };
	list_links(&links);
	ARRAY_EACH(link, &links)
		if (!text_after(*link, HOST_LINK_PREFIX) && is_on_for_link(*link, "forwarding"))
			return true;
	return false;
}

/* Names this boot and this namespace. The sysctl lasts no longer than they do. */
static char *lifetime_text(void)
{
	AUTO_FREE char *boot = file_read_trimmed(BOOT_ID_FILE);
	struct stat namespace = { 0 };
	stat("/proc/thread-self/ns/net", &namespace);
	return xasprintf("%s %ju", text_or(boot, "-"), (uintmax_t) namespace.st_ino);
}

static bool is_recorded(const char *path)
{
	AUTO_FREE char *recorded = file_read_trimmed(path);
	AUTO_FREE char *now = lifetime_text();
	return text_equal(recorded, now);
}

bool forwarding_claim(const char *directory)
{
	AUTO_FREE char *path = xasprintf(RECORD_FILE, directory);
	if (is_recorded(path))
		return true;
	/* Another agent writes the table before it turns forwarding on, so look in the other order. */
	if (host_forwards() && !nft_has_table(HOST_NAMESPACE, FORWARDING_TABLE))
		return false;
	AUTO_FREE char *now = lifetime_text();
	struct error err;
	if (file_replace(path, (struct bytes){ (uint8_t *)now, strlen(now) }, &err) < 0)
		log_warning("%s", err.message);
	return true;
}

bool forwarding_is_on(const struct host_link *host_link)
{
	const char *link = host_link->name.text;
	return is_on(IP_FORWARD) && is_on_for_link(link, "forwarding") && is_on_for_link(link, "route_localnet");
}

int forwarding_turn_on(const struct host_link *host_link, struct error *err)
{
	AUTO_FREE char *localnet = link_setting(host_link->name.text, "route_localnet");
	AUTO_FREE char *forwarding = link_setting(host_link->name.text, "forwarding");
	return namespace_set(HOST_NAMESPACE, localnet, "1", err) ?: namespace_set(HOST_NAMESPACE, IP_FORWARD, "1", err) ?: namespace_set(HOST_NAMESPACE, forwarding, "1", err);
}

bool forwarding_release(const char *directory, const struct host_link *host_link)
{
	AUTO_FREE char *path = xasprintf(RECORD_FILE, directory);
	bool is_ours = is_recorded(path) || nft_has_table(HOST_NAMESPACE, FORWARDING_TABLE), has_engine = false;
	unlink(path);
	AUTO(string_array_clear) string_array links = { 0 };
	list_links(&links);
	ARRAY_EACH(link, &links) {
		is_ours &= !text_after(*link, HOST_LINK_PREFIX) || text_equal(*link, host_link->name.text);
		for (const char *const *prefix = other_engines_links; *prefix; prefix++)
			has_engine |= text_after(*link, *prefix) != NULL;
	}
	/* Another engine relies on forwarding by now. The table stays too, or the host would become a router. */
	if (!is_ours || has_engine)
		return false;
	return namespace_set(HOST_NAMESPACE, IP_FORWARD, "0", &(struct error){ 0 }) == 0;
}
