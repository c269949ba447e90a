/* The driver for tasks that are plain processes of the host. */
#pragma once

#include "agent/launch/driver.h"

extern const struct driver process_driver;
