/* PCI devices, read from sysfs, since hwloc does not know virtual functions or their physical functions. */
#pragma once

#include "proto/model/machine.h"

#define PCI_DEVICES "/sys/bus/pci/devices"

/*
 * Lists the devices that match `offers`, each of which is RESOURCE=MATCH. For an offer whose devices may yet come, it
 * appends a sentence to `missing`. With `is_lenient`, it does the same for an offer that is wrong.
 */
int pci_offer(const char *directory, const string_array *offers, bool is_lenient, device_array *ret,
	      struct buffer *missing, struct error *err);
/* Reads a device's NUMA node, and returns whether the device exists. */
bool pci_read_numa(const char *directory, const char *address, int32_t *ret);
/* Sets the device's NUMA node and PCIe switches to those of the PCI device at `address`. */
void pci_read_place(const char *directory, const char *address, struct device *ret);

/* These return the address of the PCI device behind a device node or a network link, or NULL. `root` comes before /sys
 * and /proc. */
char *pci_behind_node(const char *root, const char *path, mode_t mode, dev_t number);
char *pci_behind_link(const char *root, const char *name);
