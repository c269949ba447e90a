/* Tells systemd that the daemon is ready, if systemd started it. */
#pragma once

void readiness_announce(void);
