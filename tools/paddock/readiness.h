/* Tells systemd that the daemon is ready, if systemd started it. */
#pragma once

/* Tells the systemd that started us, if one did, that we are ready. */
void readiness_announce(void);
