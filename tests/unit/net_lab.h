/* Agents' networks on the real kernel, in namespaces of the test's own. Agents 0 and 1 share a host, and 2 has another.
 */
#pragma once

#include "agent/net/attach.h"
#include "tests/check.h"

enum { AGENTS = 3, SHOP = 10, OTHER = 11, SEALED = 12 };
/* Only a test that fails waits this long. */
enum { PATIENCE_MS = 120000 };
#define HOST_ADDRESS(host) (UINT32_C(0xc0000201) + (host))
#define TASK_ADDRESS(network, task) (UINT32_C(0x0ac00000) + ((network) << 8) + (task))
#define VIRTUAL_IP(network) TASK_ADDRESS(network, 200)
#define ROUTER_OF(agent) (ROUTER_SUBNET.first + 2 + (agent))
#define NODE_OF(agent) (UINT64_C(0x1111111111111111) * ((agent) + 1))
#define HOST_OF(agent) ((agent) / 2)

struct lab {
	char root[32];
	uv_loop_t loop;
	int hosts[2];
	struct net nets[AGENTS];
	struct conditions conditions;
	struct resolvers resolvers;
	struct task {
		unsigned agent;
		uint32_t network, virtual_ip;
		int namespace, listener, datagrams;
	} tasks[8];
};
extern struct lab lab;

/* Moves the program into namespaces of its own. If it cannot, `need_namespaces` skips each test and says why. */
void lab_enter(void);
#define LAB_TEST(test) cmocka_unit_test_setup_teardown(test, lab_set_up, lab_tear_down)

/* Steps until the kernel has all that the agent knows. Call it inside the agent's host. */
void lab_settle(struct net *net);
void lab_open_agent(unsigned agent);
void lab_tell(unsigned agent, struct endpoint endpoint);
void lab_tell_all(struct endpoint endpoint);
int lab_set_up(void **unused);
size_t count_links(void);
/* Every test ends by showing that nothing is left. */
int lab_tear_down(void **unused);
void need_namespaces(void);
int listen_in(int namespace, int type, uint16_t port);
/* A descriptor, or -errno. */
int lab_dial(int namespace, int type, uint32_t address, uint16_t port);
struct endpoint endpoint_of(unsigned number, bool serving);
struct endpoint ingress_of(unsigned number, bool serving, const struct forward *port);
/* It listens on port 80. */
int lab_start(unsigned number, unsigned agent, uint32_t network, const struct forward *port);
/* The number of the task that has a connection, or a datagram, waiting. */
unsigned who_was_reached(int type);
unsigned lab_call(int namespace, uint32_t address, uint16_t port);
/* More than a frame holds, so that the MTUs are tried too. */
void assert_carries(int from, int to);
void lab_tell_of_virtual_ip(uint32_t network);
int lab_start_replica(unsigned number, unsigned agent, uint32_t network);
/* Makes six connections, and returns the tasks that got any, as the digits of a number in rising order. */
unsigned who_serves(int client, uint32_t address);
void lab_set_serving(unsigned number, bool is_serving);
void assert_nobody_serves(int client, uint32_t address);
void run_in(int namespace, const char *command);
/* Does the agent's periodic check, and returns whether that found anything to put back. */
bool lab_check(unsigned agent);
