/* The driver for containers: it fetches images and makes volumes before a start, and clears them away afterwards. */
#pragma once

#include "agent/launch/driver.h"

extern const struct driver container_driver;
