/* All the parts of a running agent. Only the files of this folder see them together. */
#pragma once

#include "agent/agent.h"
#include "agent/container/image_calls.h"
#include "agent/exec/sessions.h"
#include "agent/observe/meter.h"
#include "agent/relay/sockets.h"
#include "agent/task/runner.h"
#include "agent/uplink/instance.h"
#include "agent/uplink/uplink.h"

struct agent {
	const struct agent_options *options;
	uv_loop_t *loop;
	struct identity identity;
	struct tls *tls;
	struct node_description description;
	struct device_sources devices;
	struct conditions conditions;
	struct cgroups cgroups;
	struct tuner tuner;
	struct net net;
	char *networks_fault;
	bool can_encrypt;
	char *refusal; /* why the managers refuse its token, which ends the agent */
	struct runner runner;
	struct exec_sessions execs;
	struct image_calls image_calls;
	struct meter meter;
	struct pressure pressure;
	struct log_forwarder log_forwarder;
	struct instance instance;
	char *clone_reason; /* NULL unless it was turned away */
	struct uplink uplink;
	struct api_sockets api_sockets;
	bool was_removed, is_emptying;
	uv_prepare_t stepper;
	uv_timer_t waker, repair_timer;
	char *fingerprint, *data_dir;
	uv_signal_t signals[2];
};
