/* The kernel's firewall. Rules are written by running `nft`, and the two frequent operations use netlink. */
#pragma once

#include "proto/base/error.h"

/* Runs the script as one transaction, and blocks until `nft` exits. */
int nft_run(int namespace, const char *script, struct error *err);
bool nft_has_table(int namespace, const char *name);
/*
 * Deletes the tracked UDP flows that these addresses answer. A UDP flow has no end, so it would otherwise go to an
 * address that is gone for as long as its client kept sending.
 */
void conntrack_forget_udp(int namespace, const id_array *answering_addresses);
