/* Specs that Docker's clients post. What is accepted must be valid, and must come back unchanged from a round trip. */
#include "manager/docker/spec/post.h"
#include "manager/docker/spec/write.h"
#include "tests/fuzz/examples.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/world.h"

static int read_post(const struct service *service, const json_t *body, struct services_put *ret)
{
	AUTO(string_array_clear) string_array warnings = { 0 };
	struct error err = { "" };
	int r = spec_post_read(&(struct spec_post){ &world.state, service, body, 44 }, ret, &warnings, &err);
	assert(r == 0 || *err.message);
	return r;
}

static void check_round_trip(struct service_definition *definition)
{
	struct service_version version = { 1, .spec = definition->spec, .label_sets = definition->label_sets,
					   .docker = definition->docker };
	struct service service = { .name = definition->name,
				   .mode = definition->mode,
				   .replicas = definition->replicas,
				   .versions = { &version, 1 } };
	AUTO_BUFFER struct buffer text = { 0 };
	spec_write(&text, NULL, &(struct spec_view){ &world.state, &service, &version });
	json_auto_t *read = json_loads(buffer_text(&text), JSON_REJECT_DUPLICATES, NULL);
	SCOPED(services_put, again);
	int r = read_post(&service, read, &again);
	assert(r == 0 && !again.services.items[0].forced);
	assert(schema_equal(&service_spec_schema, &again.services.items[0].spec, &definition->spec));
}

void fuzz_one(struct bytes input)
{
	json_auto_t *body = json_loadb((const char *)input.data, input.size, 0, NULL);
	const struct service *targets[] = { NULL, &service_named("web")->service, &service_named("fast")->service };
	for (size_t i = 0; body && i < COUNT_OF(targets); i++) {
		SCOPED(services_put, put);
		if (read_post(targets[i], body, &put) < 0)
			continue;
		fuzz_check_round_trip(&services_put_schema, &put);
		check_round_trip(put.services.items);
	}
}

void fuzz_begin(void)
{
	examples_populate_world();
	fuzz_seed_json("{'TaskTemplate':{'ContainerSpec':{'Image':'(process)','Args':['a'],'Env':['B=1','A'],'Ulimits':"
		       "[{'Name':'"
		       "core','Soft':1,'Hard':-1}],"
		       "'CapabilityAdd':['CAP_KILL']}},'Labels':{'x-paddock.cpus':'{exclusive: "
		       "1}','x-paddock.near':'[a]','com.docker.stack.namespace':'s'}}");
	fuzz_seed_json(
		"{'Name':'j','Mode':{'ReplicatedJob':{'MaxConcurrent':1,'TotalCompletions':2}},'Labels':{'x-paddock."
		"schedule.cron':'@daily'},"
		"'TaskTemplate':{'ContainerSpec':{'Image':'a:1'},'Networks':[{'Target':'host'}],'LogDriver':{'Name':'"
		"syslog','Options':{'tag':'t'}}}}");
	fuzz_seed_json(
		"{'TaskTemplate':{'ContainerSpec':{'Image':'a','Command':[''],'Hosts':['::1 a "
		"b'],'DNSConfig':{'Search':['s']},'StopGracePeriod':1,"
		"'Healthcheck':{'Test':['CMD-SHELL','x'],'Interval':5},'Privileges':{'Seccomp':{'Mode':'custom','"
		"Profile':"
		"'eyJkZWZhdWx0QWN0aW9uIjoiYSJ9'}},"
		"'Secrets':[{'SecretName':'s','File':{'Name':'f','UID':'1','Mode':292}}],'Mounts':[{'Source':'/"
		"a','Target':'/a','BindOptions':{'Propagation':'rslave'}},"
		"{'Type':'tmpfs','Target':'/"
		"t','TmpfsOptions':{'SizeBytes':9,'Mode':448,'Options':[['noexec']]}},{'Type':'volume','Source':'v','"
		"Target':'/v',"
		"'VolumeOptions':{'Labels':{'a':'b'},'DriverConfig':{'Options':{'type':'cifs','device':'//h/"
		"s','o':'password=p'}}}}]}}}");
	fuzz_seed_json(
		"{'TaskTemplate':{'ContainerSpec':{'Image':'a'},'Resources':{'Limits':{'NanoCPUs':500000000,'Pids':3},'"
		"Reservations':{'GenericResources':"
		"[{'DiscreteResourceSpec':{'Kind':'k','Value':1}}]}},'RestartPolicy':{'Condition':'none','Window':1},'"
		"ForceUpdate':1,"
		"'Placement':{'Constraints':['node.role==worker'],'Platforms':[{'OS':'linux'}],'Preferences':[{'Spread'"
		":{'"
		"SpreadDescriptor':'node.labels.z'}}]},"
		"'Networks':[{'Target':'n','Aliases':['x']}]},'UpdateConfig':{'MaxFailureRatio':0.5},'EndpointSpec':{'"
		"Mode':'dnsrr','Ports':[{'TargetPort':80}]}}");
}
