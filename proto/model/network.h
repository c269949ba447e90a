/* Networks, and what a service asks of them. Addresses are IPv4, and as numbers they are in host order. */
#pragma once

#include "proto/base/clock.h"
#include "proto/model/object.h"

#define VXLAN_PORT 4789
#define WIREGUARD_PORT 4790
#define ENCRYPTED_OPTION "encrypted"
#define MTU_OPTION "com.docker.network.driver.mtu"
/* A warning. It takes the network's name. */
#define MTU_NEEDS_UPGRADE "the MTU of the network %s is ignored; upgrade every manager to Paddock 1.1.0, and ask again"
/* The MTUs that a container may have. The largest leaves room for VXLAN in an IP packet. */
enum { LEAST_MTU = 576, MOST_MTU = 65485 };
/* The network that a container joins when `service create` names none. */
#define DEFAULT_NETWORK "default"

struct subnet {
	uint32_t first;
	uint32_t length; /* of the prefix */
};
/* Each node's router has an address in this subnet. */
#define ROUTER_SUBNET ((struct subnet){ 0x0aff0000, 16 })

struct network {
	OBJECT_HEADER;
	char *subnet; /* in a request, NULL leaves the choice open */
	bool internal;
	bool encrypted;         /* whatever the cluster's setting */
	uint32_t mtu;           /* the most that its containers get; 0 leaves it to their nodes */
	uint32_t last_allotted; /* addresses are given out in turn, so that one is not soon reused */
	char *docker_extras;    /* a JSON object of what a client of Docker's API gave, which is only shown back */
	bool removed;           /* its record stays until no task has an address on it */
};
typedef ARRAY(struct network) network_array;

struct attachment {
	char *network;
	string_array aliases;
};

/* A container's own network stack. Without attachments it has only its loopback. */
struct networking {
	ARRAY(struct attachment) attachments;
	string_array dns, dns_search, dns_options;
	string_array extra_hosts; /* "NAME=ADDRESS" */
	label_array links;        /* further names for services, which only this container sees: alias to service */
};

/* What a bound task holds of a network, or a service as its virtual IP. */
struct task_address {
	uint64_t network;
	uint32_t address;
};
typedef ARRAY(struct task_address) task_address_array;

struct network_member {
	char *task;
	char *node;
	char *address;
	bool serving;
};

/* A network in a listing. */
struct network_view {
	uint64_t id;
	char *name;
	char *stack;
	char *subnet;
	bool internal;
	bool encrypted; /* by its own option or by the cluster's setting */
	uint32_t mtu;
	label_array labels;
	uint64_t created_ms;
	uint32_t addresses_used, addresses_free;
	uint32_t virtual_ips;               /* how many of the used addresses they are */
	ARRAY(struct network_member) tasks; /* when it is inspected */
};

extern const struct schema network_schema, attachment_schema, networking_schema, host_networking_schema,
	task_address_schema, network_member_schema, network_view_schema;

bool ipv4_parse(const char *text, uint32_t *ret);
struct short_text ipv4_text(uint32_t address);
bool ipv4_is_loopback(uint32_t address);

/* Also refuses a subnet that is too large, too small or reserved. */
int subnet_parse(const char *text, struct subnet *ret, struct error *err);
struct short_text subnet_text(struct subnet subnet);
uint32_t subnet_size(struct subnet subnet);
bool subnets_overlap(struct subnet a, struct subnet b);

bool alias_is_valid(const char *alias);
/* Whether that value of ENCRYPTED_OPTION turns it on. Docker's users write anything there, and mostly nothing. */
bool encrypted_option_is_on(const char *value);
/* Whether the text is a WireGuard key, which is 32 bytes in base64. */
bool network_key_is_valid(const char *text);
int network_check(const struct network *network, struct error *err);
/* The flaw's path is as a stack file spells it. Takes NULL. */
int networking_check(const struct networking *networking, struct flaw *flaw);
/* The attachment to that network, or NULL. `networking` may be NULL. */
const struct attachment *networking_attachment(const struct networking *networking, const char *network);
void networking_sort_attachments(struct networking *networking);
