#include "agent/net/host_addresses.h"

#include <ifaddrs.h>
#include <netinet/in.h>

#include "proto/model/network.h"

static uint32_t ipv4_of(const struct sockaddr *address)
{
	return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr);
}

static const struct in6_addr *ipv6_of(const struct sockaddr *address)
{
	return &((const struct sockaddr_in6 *)address)->sin6_addr;
}

static bool is_always_local(uint32_t address)
{
	return address == INADDR_ANY || ipv4_is_loopback(address);
}

void host_addresses_list(id_array *ret)
{
	struct ifaddrs *all;
	if (getifaddrs(&all) < 0)
		return;
	for (const struct ifaddrs *each = all; each; each = each->ifa_next)
		if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET)
			ARRAY_PUSH(ret, ipv4_of(each->ifa_addr));
	freeifaddrs(all);
	id_array_make_set(ret);
}

bool host_addresses_have(const id_array *addresses, uint32_t address)
{
	return is_always_local(address) || id_set_has(addresses, address);
}

bool host_has_address(const struct sockaddr *address)
{
	bool is_ipv4 = address->sa_family == AF_INET, has = false;
	struct ifaddrs *all;
	if ((is_ipv4 ? is_always_local(ipv4_of(address)) : IN6_IS_ADDR_UNSPECIFIED(ipv6_of(address))) ||
	    getifaddrs(&all) < 0)
		return true;
	for (const struct ifaddrs *each = all; each; each = each->ifa_next)
		if (each->ifa_addr && each->ifa_addr->sa_family == address->sa_family)
			has |= is_ipv4 ? ipv4_of(each->ifa_addr) == ipv4_of(address)
				       : IN6_ARE_ADDR_EQUAL(ipv6_of(each->ifa_addr), ipv6_of(address));
	freeifaddrs(all);
	return has;
}
