#include "agent/net/host_side.h"

#include <net/if.h>
#include <sys/ioctl.h>

#include "agent/net/forwarding.h"
#include "agent/net/host_firewall.h"
#include "agent/net/host_rules.h"
#include "agent/net/namespace.h"
#include "agent/net/netfilter.h"
#include "proto/base/log.h"
#include "proto/base/text.h"

#define RULES_FAILED "host-rules-failed"
#define BLOCKED "forwarding-blocked"
enum { RETRY_MS = 2000 };

enum host_work { WRITE_ALL, WRITE_PORTS, INSPECT, REMOVE_ALL };

struct host_job {
	struct background *background;
	enum host_work work;
	const char *directory;
	struct host_link host_link;
	struct buffer script;
	bool purges;
	bool is_overtaken; /* the link and the ports were given up meanwhile, so its result says nothing */
	udp_port_array udp_ports;
	/* The results. */
	uint32_t generation;
	uint64_t digest, forwarding_digest;
	size_t port_count;
	char *blocker;
};

void host_side_open(struct host_side *host, uv_loop_t *loop, const char *directory, const char *address)
{
	*host = (struct host_side){ .loop = loop, .directory = directory };
	open_ports_init(&host->ports, loop, directory);
	uint32_t own;
	if (ipv4_parse(address, &own) && ipv4_is_loopback(own))
		host->ports.only_address = own;
}

static void inspect(struct host_job *job)
{
	job->generation = nft_generation(HOST_NAMESPACE);
	job->digest = firewall_digest(job->host_link.table.text);
	job->forwarding_digest = firewall_digest(FORWARDING_TABLE);
	job->port_count = firewall_count_ports(job->host_link.table.text);
	job->blocker = firewall_find_blocker();
}

static int run_job(void *data, struct error *err)
{
	struct host_job *job = data;
	if (job->work == WRITE_ALL && forwarding_claim(job->directory))
		host_rules_write_forwarding(&job->script);
	int r = job->script.size > 0 ? nft_run(HOST_NAMESPACE, buffer_text(&job->script), err) : 0;
	if (r == 0 && job->work == WRITE_ALL)
		r = forwarding_turn_on(&job->host_link, err);
	if (job->work == WRITE_ALL || job->work == INSPECT)
		inspect(job);
	if (r == 0 && job->purges)
		firewall_forget_stale_udp(job->host_link.router_end, &job->udp_ports);
	return r;
}

static struct host_job *job_new(const struct host_side *host, const struct host_link *host_link, enum host_work work)
{
	struct host_job *job = NEW(struct host_job);
	*job = (struct host_job){ .work = work, .directory = host->directory, .host_link = *host_link };
	return job;
}

static void job_start(struct host_side *host, struct host_job *job)
{
	host->job = job;
	job->background = background_start(host->loop, run_job, job);
}

static void job_free(struct host_job **job)
{
	if (!*job)
		return;
	if ((*job)->background)
		background_finish(&(*job)->background, &(struct error){ 0 });
	buffer_clear(&(*job)->script);
	array_clear(&(*job)->udp_ports);
	free((*job)->blocker);
	free(TAKE(*job));
}

static void start_writing(struct host_side *host, const struct host_link *host_link)
{
	struct host_job *job = job_new(host, host_link, host->is_written ? WRITE_PORTS : WRITE_ALL);
	job->purges = !host->is_written;
	if (!host->is_written)
		host_rules_write_table(host_link, &job->script);
	TABLE_EACH(port, host->ports.all) {
		port->written = host->is_written ? port->written : 0;
		if (port_key_protocol(port->key) != IPPROTO_UDP)
			continue;
		struct udp_port udp = { port->key, port->is_held ? port->inner : 0 };
		job->purges |= udp.inner != port->written;
		ARRAY_PUSH(&job->udp_ports, udp);
	}
	host_rules_write_ports(host_link, &host->ports, &job->script);
	host->is_written = true;
	host->router_end = host_link->router_end;
	job_start(host, job);
}

static void start_removing(struct host_side *host, const struct host_link *host_link, struct conditions *conditions)
{
	struct host_job *job = job_new(host, host_link, REMOVE_ALL);
	open_ports_release_all(&host->ports, conditions);
	conditions_clear(conditions, BLOCKED);
	host_rules_delete_table(host_link->table.text, &job->script);
	if (forwarding_release(host->directory, host_link))
		host_rules_delete_table(FORWARDING_TABLE, &job->script);
	job->purges = host_link->router_end != 0;
	host->is_active = host->is_written = false;
	job_start(host, job);
}

static bool finds_damage(const struct host_side *host, const struct host_job *job)
{
	size_t port_count = 0;
	TABLE_EACH(port, host->ports.all)
		port_count += port->written != 0;
	return job->digest == 0 || job->digest != host->digest || job->port_count != port_count ||
	       job->forwarding_digest != host->forwarding_digest;
}

static void finish_job(struct host_side *host, struct conditions *conditions)
{
	AUTO(job_free) struct host_job *job = TAKE(host->job);
	if (job->is_overtaken) {
		host->is_written = false;
		return;
	}
	struct error err;
	if (background_finish(&job->background, &err) < 0) {
		/* A change to a damaged table fails. That is no fault yet, since writing it all again mends it. */
		if (job->work != WRITE_PORTS) {
			conditions_set(conditions, RULES_FAILED, "%s", err.message);
			host->retry_ms = uv_now(host->loop) + RETRY_MS;
		}
		host->is_written = false;
		host->is_active = true;
		return;
	}
	conditions_clear(conditions, RULES_FAILED);
	if (job->work == WRITE_ALL) {
		host->digest = job->digest;
		host->forwarding_digest = job->forwarding_digest;
	} else if (job->work != INSPECT) {
		return;
	}
	host->generation = job->generation;
	if (finds_damage(host, job)) {
		log_warning("our nftables rules on the host were changed; restoring them");
		host->is_written = false;
		if (job->work == WRITE_ALL) /* what undid this at once may well do so again */
			host->retry_ms = uv_now(host->loop) + RETRY_MS;
	}
	if (job->blocker)
		conditions_set(
			conditions, BLOCKED,
			"the policy of the chain %s drops forwarded packets, so containers cannot reach or be reached "
			"from other machines through this host; accept those to and from the links " HOST_LINK_PREFIX
			"*",
			job->blocker);
	else
		conditions_clear(conditions, BLOCKED);
}

static void keep_up(struct host_side *host, const struct host_link *host_link)
{
	if (host->is_written && host->is_check_due && !forwarding_is_on(host_link)) {
		log_warning("forwarding was turned off on the host; restoring it");
		host->is_written = false;
	}
	host->is_written &= host->router_end == host_link->router_end;
	if (!host->is_written || host->ports.has_changed) {
		start_writing(host, host_link);
		return;
	}
	if (host->is_check_due && nft_generation(HOST_NAMESPACE) != host->generation)
		job_start(host, job_new(host, host_link, INSPECT));
	host->is_check_due = false;
}

uint64_t host_side_step(struct host_side *host, const struct host_link *host_link, struct port_index *index,
			struct conditions *conditions)
{
	bool had_job = host->job != NULL;
	if (had_job && !index && host->job->work != REMOVE_ALL)
		host->job->is_overtaken = true;
	if (had_job && background_has_returned(host->job->background))
		finish_job(host, conditions);
	if (index) {
		host->is_active = true;
		open_ports_follow(&host->ports, index, host->is_retry_due, conditions);
		host->is_retry_due = false;
	} else if (host->ports.all) {
		open_ports_release_all(&host->ports, conditions);
		host->is_written = false;
	}
	uint64_t now_ms = uv_now(host->loop);
	if (!host->job && now_ms < host->retry_ms)
		return had_job ? 0 : host->retry_ms - now_ms;
	if (!host->job && index)
		keep_up(host, host_link);
	else if (!host->job && host->is_active)
		start_removing(host, host_link, conditions);
	return had_job && !host->job ? 0 : STEP_NEVER; /* tasks may be waiting for that job */
}

bool host_side_is_settled(const struct host_side *host)
{
	return !host->job;
}

void host_side_check(struct host_side *host, struct conditions *conditions)
{
	host->is_check_due = host->is_retry_due = true;
	open_ports_check_busy(&host->ports, conditions);
}

/* The source address that the kernel picks for the router shows that both the address and the route are there. */
bool host_link_is_whole(const struct host_link *host_link)
{
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return true;
	struct ifreq link = { 0 };
	memcpy(link.ifr_name, host_link->name.text, IFNAMSIZ - 1);
	struct sockaddr_in address = { AF_INET, htons(1), { htonl(host_link->router_end) } };
	return ioctl(fd, SIOCGIFFLAGS, &link) == 0 && (link.ifr_flags & IFF_UP) &&
	       connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	       getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }) == 0 &&
	       ntohl(address.sin_addr.s_addr) == host_link->host_end;
}

void host_side_close(struct host_side *host)
{
	job_free(&host->job);
	open_ports_close(&host->ports);
}
