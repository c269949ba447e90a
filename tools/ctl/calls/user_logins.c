#include "tools/ctl/calls/user_logins.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/json.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

#define DOCKER_HUB_URL "https://index.docker.io/v1/"

static void add_path(string_array *paths, const char *variable, const char *rest)
{
	if (!text_is_empty(getenv(variable)))
		ARRAY_PUSH(paths, xasprintf("%s%s", getenv(variable), rest));
}

static bool is_set(const char *variable)
{
	return !text_is_empty(getenv(variable));
}

static void list_files(string_array *paths)
{
	add_path(paths, "REGISTRY_AUTH_FILE", "");
	if (is_set("DOCKER_CONFIG"))
		add_path(paths, "DOCKER_CONFIG", "/config.json");
	else
		add_path(paths, "HOME", "/.docker/config.json");
	if (is_set("XDG_RUNTIME_DIR"))
		add_path(paths, "XDG_RUNTIME_DIR", "/containers/auth.json");
	else
		ARRAY_PUSH(paths, xasprintf("/run/containers/%u/auth.json", getuid()));
	if (is_set("XDG_CONFIG_HOME"))
		add_path(paths, "XDG_CONFIG_HOME", "/containers/auth.json");
	else
		add_path(paths, "HOME", "/.config/containers/auth.json");
}

/* Runs `PROGRAM get`, and returns its wait status or -errno. Its errors go to the user's terminal. */
static int run_helper(char *program, const char *server, struct buffer *output, struct error *err)
{
	AUTO_CLOSE int in = memfd_create("server", MFD_CLOEXEC);
	AUTO_CLOSE int out = memfd_create("login", MFD_CLOEXEC);
	if (in < 0 || out < 0 || file_write_all(in, server, strlen(server)) < 0 || lseek(in, 0, SEEK_SET) < 0)
		return error_errno(err, "cannot run %.100s", program);
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
	pid_t child;
	int status,
		failure = posix_spawnp(&child, program, &actions, NULL, (char *[]){ program, "get", NULL }, environ);
	posix_spawn_file_actions_destroy(&actions);
	errno = failure;
	if (failure != 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || lseek(out, 0, SEEK_SET) < 0)
		return error_errno(err, "cannot run %.100s", program);
	return file_read_fd(out, program, MIB, output, err) ?: status;
}

static int ask_helper(const char *helper, const char *server, json_t **ret, struct error *err)
{
	AUTO_FREE char *program = xasprintf("docker-credential-%s", helper);
	AUTO_BUFFER struct buffer output = { 0 };
	int status = run_helper(program, server, &output, err);
	if (status < 0 || (status > 0 && strstr(buffer_text(&output), "credentials not found")))
		return MIN(status, 0);
	json_auto_t *answer = status == 0 ? json_loads(buffer_text(&output), 0, NULL) : NULL;
	const char *user = member_text(answer, "Username");
	const char *secret = member_text(answer, "Secret");
	if (!user || !secret)
		return error_set(err, -EIO, "%.100s gave no login for %.100s", program, server);
	json_auto_t *entry = text_equal(user, "<token>") ? json_pack("{s:s}", "identitytoken", secret)
							 : json_pack("{s:s,s:s}", "username", user, "password", secret);
	*ret = login_normalize(entry);
	return 0;
}

/* As in Docker, a registry's own helper goes before the general one, and that before the file's passwords. */
static int find_in(json_t *file, const char *image, json_t **ret, struct error *err)
{
	AUTO_FREE char *registry = image_registry(image);
	json_t *auths = json_object_get(file, "auths"), *helpers = json_object_get(file, "credHelpers");
	const char *key = logins_find(auths, image), *helper_key = logins_find(helpers, image);
	const char *helper = json_string_value(helper_key ? json_object_get(helpers, helper_key)
							  : json_object_get(file, "credsStore"));
	const char *server = helper_key ?: key ?: text_equal(registry, DOCKER_HUB) ? DOCKER_HUB_URL : registry;
	json_t *login = NULL;
	if (!text_is_empty(helper) && ask_helper(helper, server, &login, err) < 0)
		return -EIO;
	if (!login && key)
		login = login_normalize(json_object_get(auths, key));
	if (login)
		*ret = json_pack("{s:o}", key && !strstr(key, "://") ? key : registry, login);
	return 0;
}

int user_login_find(const char *image, json_t **ret, struct error *err)
{
	AUTO(string_array_clear) string_array paths = { 0 };
	list_files(&paths);
	*ret = NULL;
	ARRAY_EACH(path, &paths) {
		if (*ret || !file_exists(*path))
			continue;
		AUTO_BUFFER struct buffer text = { 0 };
		if (file_read(*path, MIB, &text, err) < 0)
			return -EIO;
		/* The parser's message is left out, since it may quote a password. */
		json_auto_t *file = json_loads(text_or(buffer_text(&text), "{}"), 0, NULL);
		if (!json_is_object(file))
			return error_set(err, -EINVAL, "%s is not a JSON object", *path);
		if (find_in(file, image, ret, err) < 0)
			return -EIO;
	}
	return 0;
}
