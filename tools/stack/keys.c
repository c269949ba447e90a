/* Every key of a stack file, and what we do with it. */
#include "proto/base/cpuset.h"
#include "tools/stack/convert.h"

#define IGNORED(name)                                                                                                  \
	{                                                                                                              \
		name, as_anything, .use = KEY_IGNORED                                                                  \
	}
#define REFUSED(name)                                                                                                  \
	{                                                                                                              \
		name, as_anything, .use = KEY_REFUSED                                                                  \
	}
#define PASSED(name)                                                                                                   \
	{                                                                                                              \
		name, as_anything                                                                                      \
	}

static const struct key port_keys[] = {
	{ "target", as_count, .least = 1, .most = UINT16_MAX },
	{ "published", as_count, .most = UINT16_MAX },
	{ "protocol", as_choice, .names = protocol_names },
	{ "mode", as_choice, .names = port_mode_names },
	{ "host_ip", as_text },
	PASSED("name"),
	PASSED("app_protocol"),
	{ 0 },
};

static const struct key limit_keys[] = {
	{ "cpus", as_cpus },
	{ "memory", as_size },
	REFUSED("pids"),
	{ 0 },
};

static const struct key discrete_keys[] = {
	{ "kind", as_text },
	{ "value", as_count, .least = 1, .most = UINT32_MAX },
	{ 0 },
};

static const struct key generic_resource_keys[] = {
	{ "discrete_resource_spec", as_mapping, discrete_keys },
	{ 0 },
};

static const struct key reservation_keys[] = {
	{ "cpus", as_cpus },
	{ "memory", as_size },
	{ "generic_resources", as_mappings, generic_resource_keys },
	REFUSED("devices"),
	{ 0 },
};

static const struct key resource_keys[] = {
	{ "limits", as_mapping, limit_keys },
	{ "reservations", as_mapping, reservation_keys },
	{ 0 },
};

static const struct key restart_keys[] = {
	{ "condition", as_choice, .names = restart_condition_names },
	{ "delay", as_duration },
	{ "max_attempts", as_count, .most = UINT32_MAX },
	{ "window", as_duration },
	{ 0 },
};

static const struct key preference_keys[] = {
	{ "spread", as_text },
	{ 0 },
};

static const struct key placement_keys[] = {
	{ "constraints", as_constraints },
	{ "max_replicas_per_node", as_count, .most = MOST_REPLICAS },
	{ "preferences", as_mappings, preference_keys },
	{ 0 },
};

static const struct key deploy_keys[] = {
	{ "mode", as_choice, .names = service_mode_names },
	{ "replicas", as_count, .most = MOST_REPLICAS },
	{ "labels", as_labels },
	{ "resources", as_mapping, resource_keys },
	{ "restart_policy", as_mapping, restart_keys },
	{ "placement", as_mapping, placement_keys },
	IGNORED("endpoint_mode"),
	IGNORED("rollback_config"),
	IGNORED("update_config"),
	{ 0 },
};

static const struct key spread_keys[] = {
	{ "by", as_text },
	{ "max_skew", as_count, .least = 1, .most = MOST_REPLICAS },
	{ "soft", as_bool },
	{ 0 },
};

static const struct key peer_keys[] = {
	{ "service", as_text },
	{ "by", as_text },
	{ "soft", as_bool },
	{ 0 },
};

static const struct key cpu_keys[] = {
	{ "exclusive", as_count, .most = CPU_INDEX_LIMIT },
	{ "pool", as_choice, .names = cpu_pool_names },
	{ "whole_cores", as_bool },
	{ 0 },
};

static const struct key core_sched_keys[] = {
	{ "group", as_text },
	{ "policy", as_choice, .names = cookie_policy_names },
	{ "required", as_bool },
	{ 0 },
};

static const struct key paddock_keys[] = {
	{ "spread", as_spread, spread_keys },
	{ "near", as_peers, peer_keys },
	{ "avoid", as_peers, peer_keys },
	{ "cpus", as_mapping, cpu_keys },
	{ "priority", as_integer },
	{ "preempt", as_bool },
	{ "nodeSelector", as_pod_rules },
	{ "affinity", as_pod_rules },
	{ "tolerations", as_pod_rules },
	{ "topologySpreadConstraints", as_pod_rules },
	{ "numa", as_choice, .names = numa_policy_names },
	{ "hugepages", as_hugepages, .most = UINT32_MAX },
	{ "devices", as_counts, .most = MOST_DEVICES },
	{ "qos", as_choice, .names = qos_class_names },
	{ "core_sched", as_mapping, core_sched_keys },
	{ 0 },
};

static const struct key service_keys[] = {
	{ "runtime", as_text },
	{ "image", as_text },
	{ "command", as_command },
	{ "entrypoint", as_command },
	{ "environment", as_environment },
	{ "platform", as_text },
	{ "user", as_text },
	{ "working_dir", as_text },
	{ "stop_signal", as_signal },
	{ "stop_grace_period", as_duration },
	{ "labels", as_labels },
	{ "ports", as_ports, port_keys },
	{ "deploy", as_mapping, deploy_keys },
	{ "x-paddock", as_mapping, paddock_keys },
	IGNORED("annotations"),
	IGNORED("attach"),
	IGNORED("build"),
	IGNORED("container_name"),
	IGNORED("depends_on"),
	IGNORED("develop"),
	IGNORED("expose"),
	IGNORED("external_links"),
	IGNORED("healthcheck"),
	IGNORED("init"),
	IGNORED("links"),
	IGNORED("logging"),
	IGNORED("networks"),
	IGNORED("pull_policy"),
	IGNORED("restart"),
	IGNORED("stdin_open"),
	IGNORED("tty"),
	REFUSED("blkio_config"),
	REFUSED("cap_add"),
	REFUSED("cap_drop"),
	REFUSED("cgroup"),
	REFUSED("cgroup_parent"),
	REFUSED("configs"),
	REFUSED("cpu_count"),
	REFUSED("cpu_percent"),
	REFUSED("cpu_period"),
	REFUSED("cpu_quota"),
	REFUSED("cpu_rt_period"),
	REFUSED("cpu_rt_runtime"),
	REFUSED("cpu_shares"),
	REFUSED("cpus"),
	REFUSED("cpuset"),
	REFUSED("credential_spec"),
	REFUSED("device_cgroup_rules"),
	REFUSED("devices"),
	REFUSED("dns"),
	REFUSED("dns_opt"),
	REFUSED("dns_search"),
	REFUSED("domainname"),
	REFUSED("env_file"),
	REFUSED("extends"),
	REFUSED("extra_hosts"),
	REFUSED("gpus"),
	REFUSED("group_add"),
	REFUSED("hostname"),
	REFUSED("ipc"),
	REFUSED("isolation"),
	REFUSED("label_file"),
	REFUSED("mac_address"),
	REFUSED("mem_limit"),
	REFUSED("mem_reservation"),
	REFUSED("mem_swappiness"),
	REFUSED("memswap_limit"),
	REFUSED("network_mode"),
	REFUSED("oom_kill_disable"),
	REFUSED("oom_score_adj"),
	REFUSED("pid"),
	REFUSED("pids_limit"),
	REFUSED("post_start"),
	REFUSED("pre_stop"),
	REFUSED("privileged"),
	REFUSED("profiles"),
	REFUSED("read_only"),
	REFUSED("scale"),
	REFUSED("secrets"),
	REFUSED("security_opt"),
	REFUSED("shm_size"),
	REFUSED("storage_opt"),
	REFUSED("sysctls"),
	REFUSED("tmpfs"),
	REFUSED("ulimits"),
	REFUSED("userns_mode"),
	REFUSED("uts"),
	REFUSED("volumes"),
	REFUSED("volumes_from"),
	{ 0 },
};

/* What the last four declare matters only where a service uses it. */
const struct key file_keys[] = {
	{ "services", as_services, service_keys },
	{ "name", as_text },
	{ "version", as_text },
	REFUSED("include"),
	IGNORED("x-paddock"), /* it may hold an anchor, but it has no effect here */
	PASSED("configs"),
	PASSED("networks"),
	PASSED("secrets"),
	PASSED("volumes"),
	{ 0 },
};
