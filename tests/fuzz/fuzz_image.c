/* What an agent reads to make a container: an image's manifests, configuration and users, logins, profiles and CDI
 * files. */
#include <fcntl.h>

#include "agent/container/bundle.h"
#include "agent/container/pull/manifests.h"
#include "agent/node/cdi_spec.h"
#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/model/image.h"
#include "tests/check.h"
#include "tests/fuzz/fuzz.h"

#define DIGEST "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static int image_root;

static void read_manifest(const json_t *json)
{
	AUTO(layers_clear) layer_array layers = { 0 };
	AUTO(string_array_clear) string_array platforms = { 0 };
	struct error err;
	const char *chosen;
	/* Digests become paths. */
	if (manifest_read_layers(json, &layers, &err) == 0)
		ARRAY_EACH(layer, &layers)
			assert(!strchr(layer->blob, '/') && !strchr(layer->id, '/'));
	if (manifest_is_index(json) && index_choose(json, &chosen, &err) == 0)
		assert(digest_is_valid(chosen));
	platforms_list(json, &platforms);
	config_check_platform(json, &err);
}

static void read_logins(json_t *json)
{
	json_t *auths = json_object_get(json, "auths");
	const char *key = logins_find(auths, "registry.example/team/app:1");
	if (key)
		json_decref(login_normalize(json_object_get(auths, key)));
}

/* Whatever the image says, the runtime gets a whole process, or the task a reason. */
static void read_config(json_t *json, const char *text)
{
	AUTO_FREE char *profile = xasprintf("seccomp=%s", text);
	struct container container = { .security_opt = { &profile, 1 } };
	struct task_launch task = { "web", .spec.container = &container };
	struct launch launch = { .task = &task, .node_name = "n1", .node_address = "10.0.0.1" };
	json_auto_t *process = json_object(), *platform = json_object(), *capabilities = json_words("CAP_KILL");
	struct bundle bundle = { &launch,
				 &task.spec,
				 &container,
				 .image_root = image_root,
				 .of_image = json_object_get(json, "config"),
				 .hostname = "web",
				 .process = process,
				 .platform = platform };
	struct error err;
	if (bundle_find_account(&bundle, &err) == 0 && bundle_add_process(&bundle, &err) == 0)
		assert(json_object_get(process, "user") && json_object_get(process, "env") &&
		       json_object_get(process, "cwd"));
	schema_free(&health_check_schema, bundle_health_check(&bundle));
	bundle_add_seccomp(&bundle, capabilities, &err);
	account_clear(&bundle.account);
}

static void read_users(struct bytes input)
{
	free(fuzz_write_file("etc/passwd", input));
	free(fuzz_write_file("etc/group", input));
	static const char *const users[] = { "app", "1000:staff" };
	for (size_t i = 0; i < COUNT_OF(users); i++) {
		AUTO(account_clear) struct account account = { 0 };
		if (container_find_account(image_root, users[i], &(string_array){ 0 }, &account,
					   &(struct error){ 0 }) == 0)
			assert(text_is_utf8(account.home, strlen(account.home)));
	}
}

static void read_cdi_file(struct bytes input)
{
	AUTO_FREE char *path = fuzz_write_file("cdi.yaml", input);
	AUTO(cdi_spec_clear) struct cdi_spec spec = { 0 };
	struct error err = { "" };
	if (cdi_spec_read(path, &spec, &err) < 0) {
		assert(text_after(err.message, path));
		return;
	}
	/* The code that applies the edits relies on this. */
	ARRAY_EACH(device, &spec.devices)
		ARRAY_EACH(variable, &device->edits.env)
			assert(strchr(*variable, '='));
}

void fuzz_one(struct bytes input)
{
	read_users(input);
	read_cdi_file(input);
	AUTO_FREE char *text = fuzz_text(input);
	json_auto_t *json = json_loads(text, 0, NULL);
	if (!json)
		return;
	read_manifest(json);
	read_logins(json);
	read_config(json, text);
}

void fuzz_begin(void)
{
	AUTO_FREE char *etc = xasprintf("%s/etc", fuzz_directory());
	assert_works(directory_make(etc, &err));
	image_root = open(fuzz_directory(), O_PATH | O_CLOEXEC);
	fuzz_seed_json("{'config':{'digest':'" DIGEST "'},'layers':[{'digest':'" DIGEST "','size':9}]}");
	fuzz_seed_json("{'manifests':[{'digest':'" DIGEST
		       "','platform':{'os':'linux','architecture':'amd64','variant':'v2'}},"
		       "{'platform':{'os':'unknown'}}]}");
	fuzz_seed_json(
		"{'os':'linux','architecture':'arm64','config':{'User':'1:2','Env':['A=1','B'],'Entrypoint':[''],"
		"'Cmd':['sh'],'WorkingDir':'w','Shell':['bash','-c'],"
		"'Healthcheck':{'Test':['CMD-SHELL','x'],'Interval':5000000,'Retries':2}}}");
	fuzz_seed_json("{'auths':{'https://registry.example/v1/':{'auth':'YTpi'},"
		       "'registry.example/team':{'username':'a','password':'b','identitytoken':'c'}}}");
	fuzz_seed_json("{'defaultAction':'SCMP_ACT_ERRNO','syscalls':[{'names':['read'],'name':'kill','action':'SCMP_"
		       "ACT_ALLOW',"
		       "'args':[],'includes':{'arches':['amd64'],'caps':['CAP_KILL']},'excludes':{}}]}");
	fuzz_seed_text("app:x:1000:1000::/home/app:/bin/sh\nstaff:x:50:app,other\n");
	fuzz_seed_text(
		"cdiVersion: 0.7.0\nkind: acme.io/gpu\nannotations: {a: b}\ndevices:\n- name: '0'\n  containerEdits:\n"
		"    env: [A=1]\n    additionalGids: [5]\n    intelRdt: {closID: c}\n"
		"    deviceNodes: [{path: /dev/a, type: c, major: 1, minor: 2, fileMode: 0660, permissions: rw}]\n"
		"containerEdits:\n  mounts: [{hostPath: /a, containerPath: /b, options: [ro]}]\n"
		"  hooks: [{hookName: poststop, path: /h, args: [h], env: [B=2], timeout: 1}]\n");
}
