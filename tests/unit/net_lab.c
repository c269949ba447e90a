#include "tests/unit/net_lab.h"

#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "agent/base/programs.h"
#include "agent/net/namespace.h"
#include "agent/net/netfilter.h"
#include "proto/base/files.h"

struct lab lab;
static struct error why_not;

void lab_enter(void)
{
	nft_timeout_ms = PATIENCE_MS;
	/* Whatever goes wrong, it is not the machine's network or mounts that change. */
	if (unshare(CLONE_NEWNET | CLONE_NEWNS) < 0 || mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) < 0)
		error_format_errno(&why_not, errno, "only root can make namespaces");
	else if (!file_exists("/usr/sbin/nft"))
		error_format(&why_not, "nft is missing");
	else if (net_probe(&why_not) < 0)
		error_format_prefix(&why_not, "this kernel cannot do networks");
}

void lab_settle(struct net *net)
{
	for (unsigned waited_ms = 0; net_step(net) == 0 || !net_is_idle(net); waited_ms++) {
		assert_in_range(waited_ms, 0, PATIENCE_MS);
		uv_run(&lab.loop, UV_RUN_NOWAIT);
		usleep(1000);
	}
}

void lab_open_agent(unsigned agent)
{
	AUTO_FREE char *directory = xasprintf("%s/%u", lab.root, agent);
	INSIDE(lab.hosts[HOST_OF(agent)]);
	assert_works(net_open(&lab.nets[agent], &lab.loop, directory, NODE_OF(agent), NULL, &lab.resolvers, &err));
	lab.nets[agent].conditions = &lab.conditions;
	free(lab.nets[agent].host.ports.holder.program);
	lab.nets[agent].host.ports.holder.program = program_beside_us("../../bin/paddock-shim");
	lab_settle(&lab.nets[agent]);
}

void lab_tell(unsigned agent, struct endpoint endpoint)
{
	INSIDE(lab.hosts[HOST_OF(agent)]);
	net_learn(&lab.nets[agent], &(struct network_news){ ROUTER_OF(agent), .endpoints = { &endpoint, 1 } });
	lab_settle(&lab.nets[agent]);
	/* Of two agents on one host, only the first can hold a port. */
	ARRAY_EACH(condition, &lab.conditions.all)
		if (!strstr(condition->message, "is in use by another program"))
			fail_msg("%s", condition->message);
}

void lab_tell_all(struct endpoint endpoint)
{
	for (unsigned agent = 0; agent < AGENTS; agent++)
		lab_tell(agent, endpoint);
}

int lab_set_up(void **unused)
{
	if (*why_not.message)
		return 0;
	memset(&lab, 0, sizeof(lab));
	assert_non_null(mkdtemp(strcpy(lab.root, "/tmp/paddock-net-XXXXXX")));
	uv_loop_init(&lab.loop);
	for (unsigned host = 0; host < 2; host++)
		assert_works(lab.hosts[host] = namespace_new(&err));
	for (unsigned host = 0; host < 2; host++) {
		AUTO(netlink_close) struct netlink netlink;
		netlink_open(&netlink, lab.hosts[host]);
		link_add_veth(&netlink, "wire", "wire", lab.hosts[1], 1500);
		link_raise(&netlink, "lo");
		unsigned wire = link_raise(&netlink, "wire");
		address_add(&netlink, wire, HOST_ADDRESS(host), 24);
		route_set(&netlink, (struct route){ { HOST_ADDRESS(0) - 1, 24 }, wire });
		assert_works(netlink_finish(&netlink, &err));
	}
	for (unsigned agent = 0; agent < AGENTS; agent++)
		lab_open_agent(agent);
	for (unsigned agent = 0; agent < AGENTS; agent++)
		lab_tell_all((struct endpoint){ .key = ROUTER_OF(agent),
						.network = NETWORK_OF_ROUTERS,
						.task = 0,
						.node = NODE_OF(agent),
						.router = ROUTER_OF(agent),
						.host = HOST_ADDRESS(HOST_OF(agent)) });
	return 0;
}

size_t count_links(void)
{
	struct if_nameindex *links = if_nameindex();
	size_t count = 0;
	while (links[count].if_name)
		count++;
	if_freenameindex(links);
	return count;
}

int lab_tear_down(void **unused)
{
	if (*why_not.message)
		return 0;
	for (unsigned agent = 0; agent < AGENTS; agent++) {
		struct net *net = &lab.nets[agent];
		INSIDE(lab.hosts[HOST_OF(agent)]);
		TABLE_EACH(member, net->state.members)
			net_detach(net, member->task);
		net_leave(net);
		lab_settle(net);
		assert_false(nft_has_table(HOST_NAMESPACE, net->router.host_link.table.text));
		AUTO_FREE char *directory = xstrdup(net->directory);
		net_close(net);
		assert_true(rmdir(directory) == 0 || errno == ENOENT);
	}
	for (unsigned host = 0; host < 2; host++) {
		INSIDE(lab.hosts[host]);
		assert_int_equal(count_links(), 2);
	}
	uv_run(&lab.loop, UV_RUN_DEFAULT);
	uv_loop_close(&lab.loop);
	conditions_close(&lab.conditions);
	directory_remove(lab.root);
	return 0;
}

void need_namespaces(void)
{
	if (*why_not.message) {
		print_message("skipped: %s\n", why_not.message);
		skip();
	}
}

static int socket_in(int namespace, int type)
{
	INSIDE(namespace);
	int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
	struct timeval patience = { PATIENCE_MS / 1000 };
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	return fd;
}

int listen_in(int namespace, int type, uint16_t port)
{
	int fd = socket_in(namespace, type);
	struct sockaddr_in any = { AF_INET, htons(port) };
	assert_int_equal(bind(fd, (struct sockaddr *)&any, sizeof(any)), 0);
	assert_true(type == SOCK_DGRAM || listen(fd, 64) == 0);
	return fd;
}

int lab_dial(int namespace, int type, uint32_t address, uint16_t port)
{
	AUTO_CLOSE int fd = socket_in(namespace, type);
	struct sockaddr_in to = { AF_INET, htons(port), { htonl(address) } };
	return connect(fd, (struct sockaddr *)&to, sizeof(to)) < 0 ? -errno : TAKE_FD(fd);
}

struct endpoint endpoint_of(unsigned number, bool serving)
{
	static char *names[] = { "shop_web", "web" };
	const struct task *task = &lab.tasks[number];
	return (struct endpoint){ .key = TASK_ADDRESS(task->network, number),
				  .network = task->network,
				  .task = number,
				  .node = NODE_OF(task->agent),
				  .router = ROUTER_OF(task->agent),
				  .serving = serving,
				  .virtual_ip = task->virtual_ip,
				  .names = { names, COUNT_OF(names) } };
}

struct endpoint ingress_of(unsigned number, bool serving, const struct forward *port)
{
	struct endpoint endpoint = endpoint_of(number, serving);
	return (struct endpoint){ .key = ingress_key(number),
				  .network = NETWORK_OF_INGRESS,
				  .task = number,
				  .node = endpoint.node,
				  .router = endpoint.router,
				  .serving = serving,
				  .ports = { (struct forward *)port, 1 } };
}

int lab_start(unsigned number, unsigned agent, uint32_t network, const struct forward *port)
{
	struct task *task = &lab.tasks[number];
	*task = (struct task){ agent, network };
	lab_tell_all(endpoint_of(number, true));
	INSIDE(lab.hosts[HOST_OF(agent)]);
	struct task_attachment attachment = { .network = network,
					      .address = TASK_ADDRESS(network, number),
					      .prefix_length = 24,
					      .internal = network == SEALED };
	struct task_network wanted = { { &attachment, 1 }, { (struct forward *)port, port != NULL } };
	AUTO(sandbox_clear) struct sandbox sandbox = { 0 };
	while (net_attach(&lab.nets[agent], number, &wanted, "box", &sandbox, &(struct error){ 0 }) == -EINPROGRESS)
		lab_settle(&lab.nets[agent]);
	assert_non_null(sandbox.namespace_path);
	assert_contains(sandbox.hosts, ipv4_text(attachment.address).text);
	assert_works(task->namespace = namespace_keep(sandbox.namespace_path, &err));
	task->listener = listen_in(task->namespace, SOCK_STREAM, 80);
	task->datagrams = listen_in(task->namespace, SOCK_DGRAM, 80);
	if (port && port->is_ingress)
		lab_tell_all(ingress_of(number, true, port));
	return task->namespace;
}

unsigned who_was_reached(int type)
{
	struct pollfd waits[COUNT_OF(lab.tasks)];
	for (size_t i = 0; i < COUNT_OF(waits); i++) {
		int fd = type == SOCK_STREAM ? lab.tasks[i].listener : lab.tasks[i].datagrams;
		waits[i] = (struct pollfd){ lab.tasks[i].network ? fd : -1, POLLIN };
	}
	assert_int_equal(poll(waits, COUNT_OF(waits), PATIENCE_MS), 1);
	unsigned number = 0;
	while (!waits[number].revents)
		number++;
	return number;
}

unsigned lab_call(int namespace, uint32_t address, uint16_t port)
{
	AUTO_CLOSE int client = lab_dial(namespace, SOCK_STREAM, address, port);
	if (client < 0)
		fail_msg("%s:%u: %s", ipv4_text(address).text, port, strerror(-client));
	unsigned number = who_was_reached(SOCK_STREAM);
	close(accept(lab.tasks[number].listener, NULL, NULL));
	return number;
}

void assert_carries(int from, int to)
{
	static char data[20000];
	assert_int_equal(send(from, data, sizeof(data), MSG_NOSIGNAL), sizeof(data));
	assert_int_equal(recv(to, data, sizeof(data), MSG_WAITALL), sizeof(data));
}

void lab_tell_of_virtual_ip(uint32_t network)
{
	lab_tell_all((struct endpoint){ .key = VIRTUAL_IP(network), .network = network, .is_virtual = true });
}

int lab_start_replica(unsigned number, unsigned agent, uint32_t network)
{
	int namespace = lab_start(number, agent, network, NULL);
	lab.tasks[number].virtual_ip = VIRTUAL_IP(network);
	lab_tell_all(endpoint_of(number, true));
	return namespace;
}

unsigned who_serves(int client, uint32_t address)
{
	bool reached[COUNT_OF(lab.tasks)] = { 0 };
	for (unsigned i = 0; i < 6; i++)
		reached[lab_call(client, address, 80)] = true;
	unsigned digits = 0;
	for (unsigned number = 0; number < COUNT_OF(reached); number++)
		digits = reached[number] ? digits * 10 + number : digits;
	return digits;
}

void lab_set_serving(unsigned number, bool is_serving)
{
	struct net *net = &lab.nets[lab.tasks[number].agent];
	INSIDE(lab.hosts[HOST_OF(lab.tasks[number].agent)]);
	net_set_serving(net, number, is_serving);
	lab_settle(net);
}

void assert_nobody_serves(int client, uint32_t address)
{
	/* More often than the kernel's default limit on ICMP errors would allow. */
	for (unsigned i = 0; i < 20; i++) {
		assert_int_equal(lab_dial(client, SOCK_STREAM, address, 80), -ECONNREFUSED);
		AUTO_CLOSE int fd = lab_dial(client, SOCK_DGRAM, address, 80);
		send(fd, "x", 1, 0);
		assert_int_equal(recv(fd, (char[1]){ 0 }, 1, 0) < 0 ? errno : 0, ECONNREFUSED);
	}
}

void run_in(int namespace, const char *command)
{
	INSIDE(namespace);
	assert_works(program_run_within(-1, (const char *[]){ "sh", "-ec", command, NULL }, (struct bytes){ 0 }, NULL,
					&err));
}

bool lab_check(unsigned agent)
{
	struct net *net = &lab.nets[agent];
	INSIDE(lab.hosts[HOST_OF(agent)]);
	net_check(net);
	bool has_found = !net->is_built || !net->rules.is_written;
	lab_settle(net);
	return has_found;
}
