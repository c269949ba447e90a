/* What packets do in the routers that agents build. */
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <poll.h>
#include <sys/mount.h>
#include <unistd.h>

#include "agent/net/namespace.h"
#include "agent/net/netfilter.h"
#include "proto/base/files.h"
#include "tests/unit/net_lab.h"

static const struct forward published = {
	.protocol = IPPROTO_TCP, .published = 8080, .target = 80, .is_ingress = true
};
static const struct forward published_udp = {
	.protocol = IPPROTO_UDP, .published = 8080, .target = 80, .is_ingress = true
};

static void a_network_spans_nodes_and_admits_no_other(void **unused)
{
	need_namespaces();
	{
		INSIDE(lab.hosts[0]);
		assert_int_equal(count_links(), 2);
	}
	int first = lab_start(2, 0, SHOP, NULL), stranger = lab_start(5, 0, OTHER, NULL),
	    far_stranger = lab_start(6, 2, OTHER, NULL);
	lab_start(3, 1, SHOP, NULL);
	lab_start(4, 2, SHOP, NULL);
	lab_start(7, 0, SHOP, NULL);
	for (unsigned number = 2; number <= 4; number++) {
		assert_int_equal(lab_call(first, TASK_ADDRESS(SHOP, number), 80), number);
		assert_int_equal(lab_dial(stranger, SOCK_STREAM, TASK_ADDRESS(SHOP, number), 80), -EHOSTUNREACH);
	}
	assert_int_equal(lab_call(first, TASK_ADDRESS(SHOP, 7), 80), 7);
	assert_int_equal(lab_call(far_stranger, TASK_ADDRESS(OTHER, 5), 80), 5);
	assert_int_equal(lab_dial(far_stranger, SOCK_STREAM, TASK_ADDRESS(SHOP, 2), 80), -EHOSTUNREACH);
}

static void only_an_internal_network_has_no_way_out(void **unused)
{
	need_namespaces();
	int open = lab_start(2, 0, SHOP, NULL), sealed = lab_start(3, 0, SEALED, NULL);
	AUTO_CLOSE int outside = listen_in(lab.hosts[1], SOCK_STREAM, 9000);
	AUTO_CLOSE int client = lab_dial(open, SOCK_STREAM, HOST_ADDRESS(1), 9000);
	struct sockaddr_in seen = { 0 };
	AUTO_CLOSE int server = accept(outside, (struct sockaddr *)&seen, &(socklen_t){ sizeof(seen) });
	assert_int_equal(ntohl(seen.sin_addr.s_addr), HOST_ADDRESS(0));
	assert_carries(server, client);
	assert_int_equal(lab_dial(sealed, SOCK_STREAM, HOST_ADDRESS(1), 9000), -EHOSTUNREACH);
}

/* No router has a key here. tests/vm/test_encryption.py has the cases that need WireGuard. */
static void a_connection_that_was_relayed_in_the_clear_ends_when_its_port_is_encrypted(void **unused)
{
	need_namespaces();
	lab_start(2, 0, SHOP, &published);
	AUTO_CLOSE int client = lab_dial(lab.hosts[1], SOCK_STREAM, HOST_ADDRESS(1), 8080);
	AUTO_CLOSE int server = accept(lab.tasks[who_was_reached(SOCK_STREAM)].listener, NULL, NULL);
	assert_carries(client, server);
	struct endpoint ingress = ingress_of(2, true, &published);
	ingress.is_encrypted = true;
	lab_tell(2, ingress);
	char byte = 'x';
	assert_int_equal(send(client, &byte, 1, 0), 1);
	assert_int_equal(recv(client, &byte, 1, 0), -1);
	assert_int_equal(errno, ECONNRESET);
	assert_int_equal(recv(server, &byte, 1, MSG_DONTWAIT), -1);
	lab_tell(2, ingress_of(2, true, &published));
	assert_int_equal(lab_call(lab.hosts[1], HOST_ADDRESS(1), 8080), 2);
}

/* As when the cluster's setting has just gone off: the routes are plain, and the rules are not yet. */
static void a_relayed_connection_only_pauses_under_the_rules_of_an_encrypted_cluster(void **unused)
{
	need_namespaces();
	lab_start(2, 0, SHOP, &published);
	AUTO_CLOSE int client = lab_dial(lab.hosts[1], SOCK_STREAM, HOST_ADDRESS(1), 8080);
	AUTO_CLOSE int server = accept(lab.tasks[who_was_reached(SOCK_STREAM)].listener, NULL, NULL);
	struct endpoint ingress = ingress_of(2, true, &published), router = *net_state_own_router(&lab.nets[2].state);
	ingress.is_encrypted = router.is_encrypted = true;
	lab_tell(2, router);
	lab_tell(2, ingress);
	char byte = 'x';
	assert_int_equal(send(client, &byte, 1, 0), 1);
	assert_int_equal(recv(server, &byte, 1, MSG_DONTWAIT), -1);
	ingress.is_encrypted = router.is_encrypted = false;
	lab_tell(2, ingress);
	lab_tell(2, router);
	assert_int_equal(recv(server, &byte, 1, 0), 1);
}

static void assert_answers_ping(int client, uint32_t address)
{
	INSIDE(client);
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_ICMP);
	struct sockaddr_in to = { AF_INET, 0, { htonl(address) } };
	assert_int_equal(connect(fd, (struct sockaddr *)&to, sizeof(to)), 0);
	uint8_t packet[28] = { 8, 0, 0xf7, 0xff };
	assert_int_equal(send(fd, packet, 8, 0), 8);
	assert_int_equal(poll(&(struct pollfd){ fd, POLLIN }, 1, PATIENCE_MS), 1);
	assert_int_equal(recv(fd, packet, sizeof(packet), 0), sizeof(packet));
	assert_int_equal(packet[20], 0);
}

/* Sends one half of a datagram from task 2 to task 3. The first half has UDP's header, and each has 8 letters. */
static void send_fragment(int namespace, bool is_first, char letter)
{
	INSIDE(namespace);
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_RAW);
	struct sockaddr_in to = { AF_INET, 0, { htonl(TASK_ADDRESS(SHOP, 3)) } };
	struct iphdr ip = { .version = 4,
			    .ihl = 5,
			    .id = 1,
			    .frag_off = htons(is_first ? IP_MF : 16 / 8),
			    .ttl = 64,
			    .protocol = IPPROTO_UDP,
			    .saddr = htonl(TASK_ADDRESS(SHOP, 2)),
			    .daddr = to.sin_addr.s_addr };
	struct udphdr udp = { .source = htons(80), .dest = htons(80), .len = htons(24) };
	AUTO_BUFFER struct buffer packet = { 0 };
	buffer_add(&packet, &ip, sizeof(ip));
	if (is_first)
		buffer_add(&packet, &udp, sizeof(udp));
	buffer_add(&packet, memset((char[8]){ 0 }, letter, 8), 8);
	assert_int_equal(sendto(fd, packet.data, packet.size, 0, (struct sockaddr *)&to, sizeof(to)), packet.size);
}

/* The same check keeps a clear fragment out of a datagram that came through WireGuard. */
static void a_fragment_that_comes_by_the_wrong_link_joins_no_datagram(void **unused)
{
	need_namespaces();
	int sender = lab_start(2, 0, SHOP, NULL), stranger = lab_start(5, 0, OTHER, NULL);
	lab_start(3, 0, SHOP, NULL);
	assert_answers_ping(stranger, GATEWAY_ADDRESS); /* so that its fragment waits for no ARP reply */
	send_fragment(stranger, true, 'x');
	send_fragment(sender, true, 'a');
	send_fragment(sender, false, 'b');
	char received[17] = { 0 };
	assert_int_equal(recv(lab.tasks[3].datagrams, received, 16, 0), 16);
	assert_string_equal(received, "aaaaaaaabbbbbbbb");
}

static void a_virtual_ip_leads_its_own_network_to_the_replicas_in_turn(void **unused)
{
	need_namespaces();
	lab_tell_of_virtual_ip(SEALED);
	uint32_t ip = VIRTUAL_IP(SEALED);
	int client = lab_start(2, 0, SEALED, NULL), stranger = lab_start(6, 0, OTHER, NULL);
	assert_nobody_serves(client, ip);
	assert_answers_ping(client, ip);
	assert_int_equal(lab_dial(stranger, SOCK_STREAM, ip, 80), -EHOSTUNREACH);

	lab_start_replica(4, 2, SEALED);
	AUTO_CLOSE int near = lab_dial(client, SOCK_STREAM, ip, 80);
	struct sockaddr_in seen = { 0 };
	AUTO_CLOSE int far = accept(lab.tasks[4].listener, (struct sockaddr *)&seen, &(socklen_t){ sizeof(seen) });
	assert_int_equal(ntohl(seen.sin_addr.s_addr), TASK_ADDRESS(SEALED, 2));
	int replica = lab_start_replica(3, 0, SEALED);
	lab_start_replica(5, 1, SEALED);
	assert_int_equal(who_serves(client, ip), 345);
	assert_int_equal(who_serves(replica, ip), 345);
	assert_int_equal(lab_dial(stranger, SOCK_STREAM, ip, 80), -EHOSTUNREACH);

	lab_tell_all(endpoint_of(4, false));
	assert_int_equal(who_serves(client, ip), 35);
	lab_set_serving(3, false);
	assert_int_equal(who_serves(client, ip), 5);
	lab_tell_all(endpoint_of(5, false));
	assert_nobody_serves(client, ip);
	assert_carries(near, far);
	assert_carries(far, near);
	lab_set_serving(3, true);
	assert_int_equal(who_serves(replica, ip), 3);
}

static void a_udp_flow_to_a_virtual_ip_follows_the_replicas(void **unused)
{
	need_namespaces();
	AUTO_CLOSE int client = lab_dial(lab_start(2, 0, SHOP, NULL), SOCK_DGRAM, VIRTUAL_IP(SHOP), 80);
	lab_tell_of_virtual_ip(SHOP);
	for (unsigned number = 3; number <= 5; number++) {
		lab_start_replica(number, number % AGENTS, SHOP);
		send(client, "x", 1, 0);
		assert_int_equal(who_was_reached(SOCK_DGRAM), number);
		struct sockaddr from;
		recvfrom(lab.tasks[number].datagrams, (char[1]){ 0 }, 1, 0, &from, &(socklen_t){ sizeof(from) });
		sendto(lab.tasks[number].datagrams, "y", 1, 0, &from, sizeof(from));
		assert_int_equal(recv(client, (char[1]){ 0 }, 1, 0), 1);
		lab_tell_all(endpoint_of(number, false));
	}
}

static void a_replicas_node_passes_on_what_a_node_with_late_news_sends(void **unused)
{
	need_namespaces();
	lab_tell_of_virtual_ip(SHOP);
	int client = lab_start(2, 0, SHOP, NULL);
	lab_start_replica(3, 2, SHOP);
	lab_start_replica(4, 2, SHOP);
	lab_start_replica(5, 1, SHOP);
	lab_set_serving(3, false);
	assert_int_equal(who_serves(client, VIRTUAL_IP(SHOP)), 45);
	assert_int_equal(lab_call(client, TASK_ADDRESS(SHOP, 3), 80), 3);
	lab_set_serving(4, false);
	assert_int_equal(who_serves(client, VIRTUAL_IP(SHOP)), 5);
	{
		INSIDE(lab.hosts[1]);
		uint64_t key = TASK_ADDRESS(SHOP, 3);
		net_detach(&lab.nets[2], 3);
		net_learn(&lab.nets[2], &(struct network_news){ ROUTER_OF(2), .gone = { &key, 1 } });
		lab_settle(&lab.nets[2]);
	}
	assert_int_equal(who_serves(client, VIRTUAL_IP(SHOP)), 5);
	lab_start(6, 2, OTHER, NULL);
	{
		/* With its last task on the network, a node loses its news of the others. */
		INSIDE(lab.hosts[1]);
		uint64_t network = SHOP;
		net_detach(&lab.nets[2], 4);
		net_learn(&lab.nets[2], &(struct network_news){ ROUTER_OF(2), .left = { &network, 1 } });
		lab_settle(&lab.nets[2]);
	}
	assert_int_equal(who_serves(client, VIRTUAL_IP(SHOP)), 5);
	lab_set_serving(5, false);
	assert_nobody_serves(client, VIRTUAL_IP(SHOP));
}

/* Their elements are more than one netlink attribute holds. */
static void thousands_of_virtual_ips_come_and_go_at_once(void **unused)
{
	need_namespaces();
	enum { SERVICES = 1500, REPLICAS = 3 };
	lab_tell_of_virtual_ip(SHOP);
	int client = lab_start(2, 0, SHOP, NULL);
	lab_start_replica(3, 2, SHOP);
	struct network_news come = { ROUTER_OF(0) }, go = { ROUTER_OF(0) };
	for (uint32_t i = 0, first = TASK_ADDRESS(256, 0); i < SERVICES * (REPLICAS + 1); i++) {
		struct endpoint endpoint = endpoint_of(3, true);
		endpoint.key = first + i;
		endpoint.virtual_ip = first + i - i % (REPLICAS + 1);
		if (endpoint.key == endpoint.virtual_ip)
			endpoint = (struct endpoint){ .key = endpoint.key, .network = SHOP, .is_virtual = true };
		ARRAY_PUSH(&come.endpoints, endpoint);
		ARRAY_PUSH(&go.gone, endpoint.key);
	}
	struct net *net = &lab.nets[0];
	INSIDE(lab.hosts[0]);
	for (int goes = 0; goes <= 1; goes++) {
		net_learn(net, goes ? &go : &come);
		lab_settle(net);
		assert_false(net->writer.is_whole);
		assert_int_equal(lab_call(client, VIRTUAL_IP(SHOP), 80), 3);
	}
	array_clear(&come.endpoints);
	array_clear(&go.gone);
}

static size_t count_mesh_routes(struct net *net)
{
	AUTO_ARRAY route_array routes = { 0 };
	route_list(&net->router.netlink, net->router.mesh, &routes);
	return routes.count;
}

static bool is_forwarding(const struct net *net)
{
	INSIDE(net->router.namespace);
	AUTO_FREE char *value = file_read_trimmed("/proc/sys/net/ipv4/ip_forward");
	return strcmp(value, "1") == 0;
}

static void a_router_gets_its_routes_in_steps_and_forwards_only_with_its_rules(void **unused)
{
	need_namespaces();
	enum { TASKS = 1000, OTHER_ROUTERS = AGENTS - 1 };
	struct net *net = &lab.nets[0];
	INSIDE(lab.hosts[0]);
	lab.tasks[3] = (struct task){ 2, SHOP };
	struct endpoint endpoint = endpoint_of(3, false);
	struct network_news news = { ROUTER_OF(0), .endpoints = { &endpoint, 1 } };
	for (endpoint.key = TASK_ADDRESS(256, 0); endpoint.key < TASK_ADDRESS(256, TASKS); endpoint.key++)
		net_learn(net, &news);
	struct task_attachment attachment = { .network = SHOP, .address = TASK_ADDRESS(SHOP, 2), .prefix_length = 24 };
	struct task_network wanted = { { &attachment, 1 } };
	assert_int_equal(net_attach(net, 2, &wanted, "box", &(struct sandbox){ 0 }, &(struct error){ 0 }),
			 -EINPROGRESS);
	for (int step = 0; step < 2; step++) {
		assert_int_equal(net_step(net), 0);
		assert_in_range(count_mesh_routes(net), 1, TASKS - 1);
		assert_false(is_forwarding(net));
	}
	/* Meanwhile one task comes, and one goes whose turn has not come. */
	news.gone = (id_array){ &(uint64_t){ TASK_ADDRESS(256, TASKS - 1) }, 1 };
	net_learn(net, &news);
	lab_settle(net);
	assert_int_equal(count_mesh_routes(net), TASKS + OTHER_ROUTERS);
	assert_true(is_forwarding(net));
	assert_false(lab_check(0));
}

/* The rest between two runs of `nft` does not end by itself, however slow the machine is. */
static void crowd(unsigned agent)
{
	lab.nets[agent].is_crowded = true;
	lab.nets[agent].script_ms = uv_now(&lab.loop) + PATIENCE_MS;
}

static void a_crowded_node_gathers_changes_unless_a_task_waits_for_one(void **unused)
{
	need_namespaces();
	lab_tell_of_virtual_ip(SHOP);
	int client = lab_start(2, 0, SHOP, NULL);
	lab_start_replica(3, 0, SHOP);
	lab_start_replica(4, 2, SHOP);
	lab_tell(0, endpoint_of(4, false));
	crowd(0);
	lab_tell(0, endpoint_of(4, true));
	assert_int_equal(who_serves(client, VIRTUAL_IP(SHOP)), 3);
	lab_set_serving(3, false);
	assert_int_equal(who_serves(client, VIRTUAL_IP(SHOP)), 4);
}

static void a_crowded_node_takes_a_replica_out_at_once(void **unused)
{
	need_namespaces();
	lab_tell_of_virtual_ip(SHOP);
	int client = lab_start(2, 0, SHOP, NULL);
	lab_start_replica(3, 0, SHOP);
	lab_start_replica(4, 2, SHOP);
	lab_start_replica(5, 2, SHOP);
	crowd(0);
	lab_tell(0, endpoint_of(4, false));
	assert_int_equal(who_serves(client, VIRTUAL_IP(SHOP)), 35);
	/* A task that crashes is detached without having been withdrawn. */
	crowd(0);
	INSIDE(lab.hosts[0]);
	net_detach(&lab.nets[0], 3);
	lab_settle(&lab.nets[0]);
	assert_int_equal(who_serves(client, VIRTUAL_IP(SHOP)), 5);
}

static void await_silence(unsigned agent, unsigned peer, bool is_silent)
{
	INSIDE(lab.hosts[HOST_OF(agent)]);
	struct net *net = &lab.nets[agent];
	for (unsigned waited_ms = 0; net_state_is_silent(&net->state, ROUTER_OF(peer)) != is_silent; waited_ms += 10) {
		assert_in_range(waited_ms, 0, PATIENCE_MS);
		usleep(10000);
		uv_update_time(&lab.loop);
		lab_settle(net);
	}
}

static void a_node_that_does_not_answer_is_passed_over_while_another_does(void **unused)
{
	need_namespaces();
	lab_tell_of_virtual_ip(SHOP);
	int client = lab_start(2, 0, SHOP, NULL);
	lab_start_replica(3, 0, SHOP);
	lab_start_replica(4, 2, SHOP);
	assert_works(nft_run(lab.hosts[1],
			     "table ip cut { chain input { type filter hook input priority 0; policy drop; }; }\n",
			     &err));
	await_silence(0, 2, true);
	assert_int_equal(who_serves(client, VIRTUAL_IP(SHOP)), 3);
	/* It is back but answers no ping, so it seems silent however long the next steps take. */
	run_in(lab.nets[2].router.namespace, "echo 1 >/proc/sys/net/ipv4/icmp_echo_ignore_all");
	assert_works(nft_run(lab.hosts[1], "delete table ip cut\n", &err));
	lab_set_serving(3, false);
	assert_true(net_state_is_silent(&lab.nets[0].state, ROUTER_OF(2)));
	assert_int_equal(who_serves(client, VIRTUAL_IP(SHOP)), 4);
	lab_set_serving(3, true);
	run_in(lab.nets[2].router.namespace, "echo 0 >/proc/sys/net/ipv4/icmp_echo_ignore_all");
	await_silence(0, 2, false);
	assert_int_equal(who_serves(client, VIRTUAL_IP(SHOP)), 34);
}

static uint32_t mtu_in(int namespace, const char *link)
{
	AUTO(netlink_close) struct netlink netlink;
	netlink_open(&netlink, namespace);
	return link_status(&netlink, link_index(&netlink, link)).mtu;
}

static void the_mtu_follows_the_link_even_where_nodes_differ(void **unused)
{
	need_namespaces();
	int near = lab_start(2, 0, SHOP, NULL), far = lab_start(3, 2, SHOP, NULL);
	assert_int_equal(mtu_in(far, "eth0"), 1450);
	run_in(lab.hosts[1], "ip link set wire mtu 1420");
	assert_true(lab_check(2));
	assert_false(lab_check(2));
	assert_int_equal(mtu_in(far, "eth0"), 1370);
	assert_int_equal(mtu_in(near, "eth0"), 1450);
	AUTO_CLOSE int client = lab_dial(near, SOCK_STREAM, TASK_ADDRESS(SHOP, 3), 80);
	AUTO_CLOSE int server = accept(lab.tasks[3].listener, NULL, NULL);
	int segment;
	getsockopt(client, IPPROTO_TCP, TCP_MAXSEG, &segment, &(socklen_t){ sizeof(segment) });
	assert_in_range(segment, 1300, 1370 - 40);
	assert_carries(client, server);
	assert_carries(server, client);
}

static void what_is_undone_inside_the_router_is_put_back(void **unused)
{
	need_namespaces();
	static const char *const harms[] = {
		"nft flush ruleset",
		"nft flush map ip paddock replicas",
		"ip link delete mesh",
		"ip link set mesh down; ip link set mesh up",
		"ip link set mesh mtu 600",
		"ip link delete uplink",
		"ip link set t00000000000002 down",
		"ip route flush dev t00000000000002",
		"ip route replace blackhole 10.192.10.3",
		"ip address flush dev mesh",
		"ip neighbour flush dev mesh nud permanent",
		"bridge fdb delete 02:33:33:33:33:33 dev mesh",
		"echo 0 >/proc/sys/net/ipv4/ip_forward",
		"echo 0 >/proc/sys/net/ipv4/conf/mesh/forwarding",
	};
	lab_tell_of_virtual_ip(SHOP);
	int client = lab_start(2, 0, SHOP, NULL);
	lab_start_replica(3, 2, SHOP);
	for (size_t i = 0; i < COUNT_OF(harms); i++) {
		if (lab_check(0))
			fail_msg("the router was mended for nothing before \"%s\"", harms[i]);
		run_in(lab.nets[0].router.namespace, harms[i]);
		if (!lab_check(0))
			fail_msg("\"%s\" was not noticed", harms[i]);
		assert_int_equal(lab_call(client, VIRTUAL_IP(SHOP), 80), 3);
	}
}

static void a_view_that_was_saved_in_parts_is_read_whole(void **unused)
{
	need_namespaces();
	struct net *net = &lab.nets[0];
	INSIDE(lab.hosts[0]);
	/* The first round makes the file, the second is too large to keep apart, and the last two are not. */
	static const uint32_t counts[] = { 10, 300, 5, 3 };
	uint64_t last = TASK_ADDRESS(SHOP, 0);
	for (size_t round = 0; round < COUNT_OF(counts); round++) {
		net_learn(net, &(struct network_news){ ROUTER_OF(0), .gone = { &last, 1 } });
		for (uint32_t i = 0; i < counts[round]; i++)
			lab_tell(0, (struct endpoint){ .key = ++last, .network = SHOP });
		net->view.due_ms = 1;
		for (lab_settle(net); net->view.write; usleep(1000))
			lab_settle(net);
		struct net_state loaded = { 0 };
		assert_works(saved_view_load(&(struct saved_view){ 0 }, net->directory, &loaded, &err));
		assert_int_equal(HASH_COUNT(loaded.endpoints), HASH_COUNT(net->state.endpoints));
		TABLE_EACH(known, net->state.endpoints)
			assert_non_null(net_state_endpoint(&loaded, known->endpoint.key));
		net_state_clear(&loaded);
	}
}

static void a_host_port_leads_to_its_own_nodes_task(void **unused)
{
	need_namespaces();
	int task = lab_start(2, 2, SHOP, &(struct forward){ IPPROTO_TCP, 8081, 80 });
	lab_start(3, 2, SHOP,
		  &(struct forward){
			  .protocol = IPPROTO_TCP, .published = 8082, .target = 80, .host_ip = INADDR_LOOPBACK });
	assert_int_equal(lab_call(lab.hosts[0], HOST_ADDRESS(1), 8081), 2);
	assert_int_equal(lab_call(task, HOST_ADDRESS(1), 8081), 2);
	assert_int_equal(lab_call(lab.hosts[1], INADDR_LOOPBACK, 8082), 3);
	assert_int_equal(lab_dial(lab.hosts[0], SOCK_STREAM, HOST_ADDRESS(1), 8082), -ECONNREFUSED);
	assert_int_equal(lab_dial(lab.hosts[1], SOCK_STREAM, HOST_ADDRESS(0), 8081), -ECONNREFUSED);
}

static void ingress_survives_a_node_that_has_not_heard_of_a_stop(void **unused)
{
	need_namespaces();
	lab_start(2, 0, SHOP, &published);
	AUTO_CLOSE int client = lab_dial(lab.hosts[0], SOCK_STREAM, HOST_ADDRESS(1), 8080);
	AUTO_CLOSE int server = accept(lab.tasks[2].listener, NULL, NULL);
	lab_start(3, 1, SHOP, &published);
	unsigned one = lab_call(lab.hosts[0], HOST_ADDRESS(1), 8080),
		 next = lab_call(lab.hosts[0], HOST_ADDRESS(1), 8080);
	assert_int_equal(one + next, 2 + 3);

	lab_tell(0, ingress_of(2, false, &published));
	for (unsigned i = 0; i < 4; i++)
		assert_int_equal(lab_call(lab.hosts[0], HOST_ADDRESS(1), 8080), 3);
	lab_tell_all(ingress_of(2, false, &published));
	assert_carries(client, server);
	assert_carries(server, client);
	lab_tell_all(ingress_of(3, false, &published));
	assert_int_equal(lab_dial(lab.hosts[0], SOCK_STREAM, HOST_ADDRESS(1), 8080), -ECONNREFUSED);
}

static void a_udp_flow_moves_on_from_a_task_that_has_left(void **unused)
{
	need_namespaces();
	lab_start(2, 0, SHOP, &published_udp);
	AUTO_CLOSE int client = lab_dial(lab.hosts[0], SOCK_DGRAM, HOST_ADDRESS(1), 8080);
	for (unsigned number = 2; number <= 3; number++) {
		send(client, "x", 1, 0);
		assert_int_equal(who_was_reached(SOCK_DGRAM), number);
		recv(lab.tasks[number].datagrams, (char[1]){ 0 }, 1, 0);
		lab_start(number + 1, 1, SHOP, &published_udp);
		lab_tell_all(ingress_of(number, false, &published_udp));
	}
}

static void a_port_that_goes_while_the_host_is_set_up_is_no_fault(void **unused)
{
	need_namespaces();
	struct net *net = &lab.nets[2];
	INSIDE(lab.hosts[1]);
	lab.tasks[2] = (struct task){ 0, SHOP };
	struct endpoint endpoint = ingress_of(2, true, &published);
	net_learn(net, &(struct network_news){ ROUTER_OF(2), .endpoints = { &endpoint, 1 } });
	net_step(net);
	assert_false(host_side_is_settled(&net->host));
	net_learn(net, &(struct network_news){ ROUTER_OF(2), .gone = { &endpoint.key, 1 } });
	lab_settle(net);
	assert_int_equal(lab.conditions.all.count, 0);
	assert_false(nft_has_table(HOST_NAMESPACE, net->router.host_link.table.text));
	lab_start(3, 2, SHOP, &(struct forward){ IPPROTO_TCP, 8081, 80 });
	lab.tasks[2].network = 0;
	assert_int_equal(lab_call(lab.hosts[0], HOST_ADDRESS(1), 8081), 3);
}

static void a_restart_restores_what_was_removed_meanwhile(void **unused)
{
	need_namespaces();
	int near = lab_start(2, 0, SHOP, NULL);
	lab_start(3, 2, SHOP, &published);
	AUTO_CLOSE int client = lab_dial(near, SOCK_STREAM, TASK_ADDRESS(SHOP, 3), 80);
	AUTO_CLOSE int server = accept(lab.tasks[3].listener, NULL, NULL);
	net_close(&lab.nets[2]);
	assert_carries(client, server);
	assert_works(nft_run(lab.hosts[1], "flush ruleset\n", &err));
	lab_open_agent(2);
	assert_carries(client, server);
	assert_int_equal(lab_call(lab.hosts[0], HOST_ADDRESS(1), 8080), 3);

	INSIDE(lab.hosts[1]);
	AUTO(netlink_close) struct netlink netlink;
	netlink_open(&netlink, HOST_NAMESPACE);
	link_delete(&netlink, lab.nets[2].router.host_link.name.text);
	net_check(&lab.nets[2]);
	lab_settle(&lab.nets[2]);
	assert_int_equal(lab_call(lab.hosts[0], HOST_ADDRESS(1), 8080), 3);
}

static void a_record_that_a_power_cut_tore_is_dropped(void **unused)
{
	need_namespaces();
	lab_start(2, 0, SHOP, NULL);
	AUTO_FREE char *record = net_record_path(&lab.nets[0], 2);
	AUTO_FREE char *namespace = net_namespace_path(&lab.nets[0], 2);
	net_close(&lab.nets[0]);
	assert_int_equal(umount2(namespace, MNT_DETACH), 0);
	assert_int_equal(truncate(record, 5), 0);
	lab_open_agent(0);
	assert_null(lab.nets[0].state.members);
	assert_false(file_exists(record) || file_exists(namespace));
}

int main(void)
{
	lab_enter();
	const struct CMUnitTest tests[] = {
		LAB_TEST(a_network_spans_nodes_and_admits_no_other),
		LAB_TEST(only_an_internal_network_has_no_way_out),
		LAB_TEST(a_connection_that_was_relayed_in_the_clear_ends_when_its_port_is_encrypted),
		LAB_TEST(a_relayed_connection_only_pauses_under_the_rules_of_an_encrypted_cluster),
		LAB_TEST(a_fragment_that_comes_by_the_wrong_link_joins_no_datagram),
		LAB_TEST(a_virtual_ip_leads_its_own_network_to_the_replicas_in_turn),
		LAB_TEST(a_udp_flow_to_a_virtual_ip_follows_the_replicas),
		LAB_TEST(a_replicas_node_passes_on_what_a_node_with_late_news_sends),
		LAB_TEST(thousands_of_virtual_ips_come_and_go_at_once),
		LAB_TEST(a_router_gets_its_routes_in_steps_and_forwards_only_with_its_rules),
		LAB_TEST(a_crowded_node_gathers_changes_unless_a_task_waits_for_one),
		LAB_TEST(a_crowded_node_takes_a_replica_out_at_once),
		LAB_TEST(a_node_that_does_not_answer_is_passed_over_while_another_does),
		LAB_TEST(the_mtu_follows_the_link_even_where_nodes_differ),
		LAB_TEST(what_is_undone_inside_the_router_is_put_back),
		LAB_TEST(a_view_that_was_saved_in_parts_is_read_whole),
		LAB_TEST(a_host_port_leads_to_its_own_nodes_task),
		LAB_TEST(ingress_survives_a_node_that_has_not_heard_of_a_stop),
		LAB_TEST(a_udp_flow_moves_on_from_a_task_that_has_left),
		LAB_TEST(a_port_that_goes_while_the_host_is_set_up_is_no_fault),
		LAB_TEST(a_restart_restores_what_was_removed_meanwhile),
		LAB_TEST(a_record_that_a_power_cut_tore_is_dropped),
	};
	return cmocka_run_group_tests_name("data plane", tests, NULL, NULL);
}
