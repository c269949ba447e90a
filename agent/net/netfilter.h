/* The kernel's firewall: rules go in through `nft`, and the two questions that are asked often through netlink. */
#pragma once

#include "proto/base/error.h"

/* One transaction: all of it takes effect, or none. */
int nft_run(int namespace, const char *script, struct error *err);
bool nft_has_table(int namespace, const char *name);
/* A UDP flow has no end, so it would follow an address that is gone for as long as its client kept sending. */
void conntrack_forget_udp(int namespace, const id_array *answering_addresses);
