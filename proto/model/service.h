/* Services: their specs, the definitions that users submit, and the record that managers replicate. */
#pragma once

#include "proto/model/cluster.h"
#include "proto/model/container.h"
#include "proto/model/docker_record.h"
#include "proto/model/document.h"
#include "proto/model/gang.h"
#include "proto/model/health.h"
#include "proto/model/holdings.h"
#include "proto/model/kubernetes.h"
#include "proto/model/logging.h"
#include "proto/model/machine.h"
#include "proto/model/network.h"
#include "proto/model/object.h"
#include "proto/model/port.h"
#include "proto/model/process.h"
#include "proto/model/qos.h"
#include "proto/model/rollout.h"
#include "proto/model/schedule.h"
#include "proto/model/setting.h"
#include "proto/model/volume.h"

#define MOST_REPLICAS 1000000
#define MOST_PAGE_SIZES 4
#define MOST_DEVICE_RESOURCES 8

#define DEFAULT_STOP_GRACE_MS 10000
#define DEFAULT_RESTART_DELAY_MS 5000
/* A back-off never grows beyond this, so a longer wait is one that the user chose. */
#define LONG_RESTART_DELAY_MS 60000

enum runtime { RUNTIME_PROCESS, RUNTIME_CONTAINER };
enum service_mode { MODE_REPLICATED, MODE_GLOBAL, MODE_REPLICATED_JOB, MODE_GLOBAL_JOB };
enum restart_condition { RESTART_ANY, RESTART_ON_FAILURE, RESTART_NONE };
enum numa_policy { NUMA_PREFER, NUMA_NONE, NUMA_RESTRICTED, NUMA_SINGLE };
extern const struct enum_name runtime_names[], service_mode_names[], restart_condition_names[], numa_policy_names[];
/* What a service's name gives. A service that states no mode follows the cluster's defaults. */
enum endpoint_mode {
	ENDPOINT_UNSTATED, /* in a definition: an existing service keeps its mode */
	ENDPOINT_DEFAULT,  /* only in a definition: the service no longer states one */
	ENDPOINT_VIP,
	ENDPOINT_DNSRR,
};
extern const struct enum_name endpoint_mode_names[];
/* A warning. It takes the service's name. */
#define VIP_NEEDS_UPGRADE                                                                                              \
	"%s gets no virtual IP yet, so its name gives its tasks; upgrade every manager to Paddock 1.1.0, and ask "     \
	"again"

struct resources {
	uint64_t nano_cpus;
	uint64_t memory_bytes;
};

/* How many of a generic resource, or of a kind of device, a task asks for. */
struct resource_count {
	char *kind;
	uint32_t count;
	/* The rest are for devices. */
	bool all;           /* every one that the node offers; `count` is then 1 */
	bool any_vendor;    /* `kind` is a class, such as "gpu", and each node picks one VENDOR/CLASS that it offers */
	string_array names; /* exactly these CDI devices; `count` is their number */
};
typedef ARRAY(struct resource_count) resource_count_array;

struct hugepage_count {
	uint64_t page_bytes;
	uint32_t count;
};
typedef ARRAY(struct hugepage_count) hugepage_count_array;

struct restart_policy {
	int condition;
	uint64_t delay_ms;
	uint32_t max_attempts; /* 0 is unlimited */
	uint64_t window_ms;    /* 0 counts attempts for ever */
};

struct spread_rule {
	char *by; /* a node label, or "node" */
	uint32_t max_skew;
	bool soft;
};

/* A `near` or `avoid` rule. */
struct peer_rule {
	char *service; /* its full name */
	char *by;
	bool soft;
};
typedef ARRAY(struct peer_rule) peer_rule_array;

struct placement {
	string_array constraints;
	uint32_t max_replicas_per_node;
	ARRAY(struct spread_rule) spread;
	peer_rule_array near;
	peer_rule_array avoid;
	string_array preferences; /* node.labels.X or engine.labels.X, to spread over, level by level */
	char *platform;           /* OS[/ARCH] */
	struct pod_rules rules;
};

/* What a service's tasks run. It is never edited: a change makes the service's next version. */
struct service_spec {
	int runtime;
	string_array command;
	label_array environment;
	char *user;
	char *working_dir;
	char *stop_signal;
	uint64_t stop_grace_ms;
	label_array labels;
	port_array ports;
	struct resources reservations;
	struct resources limits;
	struct restart_policy restart;
	struct placement placement;
	uint32_t exclusive_cpus;
	char *cpuset; /* the CPUs that the exclusive ones must be, or NULL for any */
	resource_count_array generic_resources;
	int32_t priority;
	bool never_preempts;
	int packing; /* enum packing_policy */
	struct gang *gang;
	int cpu_pool; /* enum cpu_use */
	int cpu_kind;
	bool whole_cores;
	bool quiet_cpus;       /* only on a node that keeps the host off its exclusive CPUs */
	bool uses_shared_cpus; /* besides its exclusive ones */
	int numa;
	hugepage_count_array hugepages;
	resource_count_array devices;

	int qos;
	struct core_sched *core_sched;
	struct health_check *health;
	struct update_policy update, rollback;
	uint64_t progress_deadline_ms;
	uint32_t max_concurrent;   /* of a replicated job; 0 is all at once */
	struct schedule *schedule; /* NULL for a job that runs once for each version */
	ARRAY(struct dependency) depends_on;
	document_use_array documents;
	char *hostname;
	struct logging *logging; /* NULL follows the node's --log-driver */
	struct realtime *realtime;
	struct process_settings *process;
	struct container *container;
	struct networking *networking; /* NULL on the host's network */
};

/* A service's two kinds of label. `spec.labels` is both sets together; where they share a key, the service's wins. */
struct label_sets {
	label_array service;   /* `deploy.labels` in a stack file */
	label_array container; /* `labels` */
};

/* A service as it is submitted. */
struct service_definition {
	char *name;
	int mode;
	uint32_t replicas;
	bool keep_replicas; /* the file gave no count, so an existing service keeps its own */
	struct service_spec spec;
	uint32_t if_version;           /* refused unless the service is at this version; 0 is any */
	bool forced;                   /* its tasks are replaced even if nothing has changed for them */
	struct label_sets *label_sets; /* if it is NULL, each label stays in its set, and new ones are the service's */
	int endpoint_mode;
	char *image_digest; /* what its tag has just been found to stand for, or NULL */
	bool looks_up_tag;  /* if its tasks are replaced, even where the cluster's defaults would keep the digest */
	bool keeps_digest;  /* for as long as the image's name stays */
	/* If it is NULL, an existing service keeps its own. */
	struct docker_record *docker;
};

struct service_version {
	uint32_t number;
	uint64_t created_ms;
	struct service_spec spec;
	int cause;
	uint32_t copy_of; /* in a rollback */
	bool forced;
	int verdict;
	char *image_digest;
	char *image_warning;           /* as in the task_status that pinned the digest */
	struct label_sets *label_sets; /* NULL if nobody has told them apart: all are then the service's */
	struct docker_record *docker;  /* NULL until a client of Docker's API has posted the service */
};

/* The service that a one-off stands for in templates, volumes and cookie groups. */
struct origin {
	uint64_t id;
	char *name;
	uint32_t slot; /* the one whose volumes it gets; 0 in a global service */
};

/* What `service make-room` has picked for the successor of a task that it moves. */
struct planned_move {
	uint64_t task;
	uint64_t node;
	struct holdings held;
};
typedef ARRAY(struct planned_move) planned_move_array;

/* A service as it is replicated. */
struct service {
	OBJECT_HEADER; /* its labels are the current version's service labels */
	int mode;
	uint32_t replicas;
	ARRAY(struct service_version) versions; /* ascending; the last is current */
	struct rollout rollout;
	char *waiting_message; /* why its pending tasks fit nowhere; they are alike, so they share one message */
	int waiting_reason;    /* enum task_reason, for that message */
	bool removed;          /* its name is free, and the record is deleted with its last task */
	bool has_started;      /* once it has, `depends_on` no longer holds it back */
	char *move_failure;    /* why the last rebalance failed */
	int endpoint_mode;     /* outside the versions, since no task depends on it */
	task_address_array virtual_ips;
	volume_labels_array volume_labels;
	id_array shrinking; /* the sorted ids of tasks whose agents are asked to lower their memory limits */
	struct job_run run; /* of a job with a schedule */
	char *team;         /* that of its stack, or NULL */
	planned_move_array planned_moves;
	id_array room_made_for;  /* the waiting tasks that its last `service make-room` held room for */
	struct gang_ranks ranks; /* of a service in a gang */
	struct origin *origin;   /* set in a one-off: the unlisted job that holds the task of a `service run` */
};

extern const struct schema resources_schema, resource_count_schema, hugepage_count_schema, restart_policy_schema,
	spread_rule_schema, peer_rule_schema, placement_schema, service_spec_schema, label_sets_schema,
	service_definition_schema, service_version_schema, origin_schema, planned_move_schema, service_schema;

/* Sets every default. */
void service_definition_init(struct service_definition *definition);
/* Checks a whole definition. The flaw's path is as a stack file spells it, such as "deploy.replicas". */
int service_definition_check(const struct service_definition *definition, struct flaw *flaw);
int resource_kind_check(const char *kind, struct error *err);
/* The full check of OS[/ARCH], for a value that a command sets. A stack file only gets a warning. Takes NULL. */
int platform_check(const char *platform, struct error *err);

/* Replaces `*ret` by both sets together. */
void label_sets_merge(const struct label_sets *sets, label_array *ret);
/* Whether both sets together are exactly these labels. */
bool label_sets_match(const struct label_sets *sets, const label_array *labels);

/* Whether tasks are meant to exit with 0 and run again much later, so that such an exit is no sign of trouble. */
bool restart_is_periodic(const struct restart_policy *policy);

/* Whether listings and metrics show it. */
bool service_is_listed(const struct service *service);
bool mode_is_global(int mode);
bool mode_is_job(int mode);
const struct service_version *service_current(const struct service *service);
const struct service_spec *service_spec_of(const struct service *service, uint32_t version);
/* The newest version that was good and differs from the current one, or NULL. */
const struct service_version *service_last_good(const struct service *service);

/* The spec's progress deadline, or the default if it has none. */
uint64_t spec_progress_deadline_ms(const struct service_spec *spec);
/* Sorts hugepages and devices. Users write them as mappings, and another order must not make a new version. */
void spec_sort_holdings(struct service_spec *spec);
/* Whether its NUMA policy has anything to align. */
bool spec_wants_alignment(const struct service_spec *spec);
/* Whether a task of spec `a` can keep running as a task of `b`, provided that its node suits both. */
bool specs_run_alike(const struct service_spec *a, const struct service_spec *b);
/* Makes exactly these CPUs the exclusive ones. Empty text takes them away. */
int spec_set_cpuset(struct service_spec *spec, const char *list, struct error *err);
/* Sets the secret that image pulls log in with. Empty text takes it away. */
void spec_set_registry_auth(struct service_spec *spec, const char *secret);
/* The environment variable that lists a task's devices of one kind, such as PCIDEVICE_ACME_IO_NIC for acme.io/nic. */
char *device_variable(const char *resource);
