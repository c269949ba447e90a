/* PCI devices, from sysfs: hwloc knows neither which are virtual functions nor whose. */
#pragma once

#include "proto/model/machine.h"

#define PCI_DEVICES "/sys/bus/pci/devices"

/* Each of `offers` is RESOURCE=MATCH. Unless `is_lenient`, one that finds nothing is an error. */
int pci_offer(const char *directory, const string_array *offers, bool is_lenient, device_array *ret, struct error *err);
/* Returns whether the device is there. */
bool pci_read_numa(const char *directory, const char *address, int32_t *ret);
