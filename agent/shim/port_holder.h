/*
 * The port holder: one small process for each agent, which keeps a bound socket for every published port. No other
 * program can then take the port, even while the agent is stopped. It is the shim's program under another name.
 */
#pragma once

#include <stdint.h>

#define PORT_HOLDER_NAME "paddock-ports"
/* The holder is started with the listening socket on which agents call it. */
enum { PORT_HOLDER_FD = 3, PORTS_A_REQUEST = 512 };

/* A port on one address, or on every address if that is 0. Keys sort by protocol, then number, then address. */
static inline uint64_t port_key(uint32_t protocol, uint32_t number, uint32_t address)
{
	return (uint64_t)(protocol & 0xff) << 48 | (uint64_t)(number & 0xffff) << 32 | address;
}

static inline uint32_t port_key_protocol(uint64_t key)
{
	return (uint32_t)(key >> 48);
}

static inline uint32_t port_key_number(uint64_t key)
{
	return (uint32_t)(key >> 32) & 0xffff;
}

static inline uint32_t port_key_address(uint64_t key)
{
	return (uint32_t)key;
}

enum hold_action {
	HOLD_PORTS = 1,
	RELEASE_PORTS,
	RELEASE_OTHERS, /* those that this connection has not asked to hold */
};

/* The reply is the request, with `errors` filled in. A holder outlives an upgrade, so this layout must not change. */
struct hold_request {
	uint32_t action, count;
	uint64_t keys[PORTS_A_REQUEST];
	int32_t errors[PORTS_A_REQUEST]; /* an errno, or 0 */
};

/* Returns a socket that keeps everything else off the port, or -errno. */
int port_bind(uint64_t key);
/* Serves agents until it has no agent, and either no port or no file at `socket_path`. */
int port_holder_run(const char *socket_path);
