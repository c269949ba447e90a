/* Chooses the MTU of the mesh and of tasks' links. */
#pragma once

#include "agent/net/state.h"

/*
 * Returns the largest packet that fits into VXLAN on the host's links: the one that has this node's address, and those
 * that lead to some other nodes.
 */
uint32_t mtu_of_mesh(const struct net_state *state);
/* A network may ask for less than the mesh carries. A task has one link for all its networks. */
uint32_t mtu_of_member(const struct member *member, uint32_t mesh_mtu);
