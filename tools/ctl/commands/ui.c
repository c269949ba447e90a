/* `ctl ui`: serves the web view on loopback until it is interrupted, and opens it in the browser. */
#include <netdb.h>
#include <unistd.h>

#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/model/network.h"
#include "proto/wire/address.h"
#include "tools/ctl/ui/site.h"

enum { MOST_CONNECTIONS = 256, IDLE_S = 60, LARGEST_BODY = 65536 };

struct serving {
	struct http_server *server;
	uv_signal_t signals[2];
	uv_process_t opener;
};

static bool is_loopback(const struct sockaddr_storage *address)
{
	if (address->ss_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
	return ipv4_is_loopback(ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr));
}

/* Port 0 lets the kernel choose. */
static int parse_listen(const char *text, struct sockaddr_storage *ret, struct error *err)
{
	const char *colon = strrchr(text, ':');
	bool is_any_port = text_equal(colon, ":0");
	AUTO_FREE char *with_port = is_any_port ? xasprintf("%.*s:1", (int)(colon - text), text) : xstrdup(text);
	struct address address;
	if (address_parse(with_port, &address, err) < 0)
		return error_prefix(err, -EINVAL, "--listen");
	const char *host = text_equal(address.host, "localhost") ? "127.0.0.1" : address.host;
	int port = is_any_port ? 0 : (int)strtol(address.port, NULL, 10);
	if ((uv_ip4_addr(host, port, (struct sockaddr_in *)ret) == 0 ||
	     uv_ip6_addr(host, port, (struct sockaddr_in6 *)ret) == 0) &&
	    is_loopback(ret))
		return 0;
	return error_set(err, -EINVAL,
			 "--listen: %s is not a loopback address; from another machine, use a context there or ssh -L",
			 address.host);
}

/* Returns the socket, or -errno. */
static int listen_on(const char *text, struct ui_site *site, struct error *err)
{
	struct sockaddr_storage storage = { 0 };
	struct sockaddr *address = (struct sockaddr *)&storage;
	socklen_t size = sizeof(storage);
	if (parse_listen(text, &storage, err) < 0)
		return -EINVAL;
	AUTO_CLOSE int fd = socket(storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, address, size) < 0 || listen(fd, SOMAXCONN) < 0 || getsockname(fd, address, &size) < 0)
		return error_errno(err, "cannot listen on %s", text);
	struct address bound;
	getnameinfo(address, size, bound.host, sizeof(bound.host), bound.port, sizeof(bound.port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	site->address = address_text(bound.host, bound.port);
	site->alias = address_text("localhost", bound.port);
	return TAKE_FD(fd);
}

static void on_opener_ended(uv_process_t *opener, int64_t status, int signal_number)
{
	if (status != 0)
		log_complain("warning: xdg-open could not start a browser; open the URL yourself");
}

static void open_browser(struct ui_site *site, uv_process_t *opener)
{
	ui_token_make(site->ticket);
	AUTO_FREE char *url = xasprintf("http://%s/%s", site->address, site->ticket);
	/* It is detached, so that Ctrl-C here does not close the browser. */
	uv_process_options_t options = { .exit_cb = on_opener_ended,
					 .file = "xdg-open",
					 .args = (char *[]){ "xdg-open", url, NULL },
					 .flags = UV_PROCESS_DETACHED };
	int r = uv_spawn(site->reads.loop, opener, &options);
	if (r < 0)
		log_complain("warning: cannot run xdg-open: %s; open the URL yourself", uv_strerror(r));
}

/* The loop ends once the running call and commands have ended too. */
static void on_signal(uv_signal_t *handle, int number)
{
	struct serving *serving = handle->data;
	http_server_stop(serving->server);
	for (size_t i = 0; i < COUNT_OF(serving->signals); i++)
		uv_close((uv_handle_t *)&serving->signals[i], NULL);
	if (serving->opener.loop)
		uv_close((uv_handle_t *)&serving->opener, NULL);
}

static int serve(struct ctl *ctl, struct ui_site *site, int listener)
{
	static const int stopping[] = { SIGINT, SIGTERM };
	struct serving serving = { 0 };
	struct http_options options = { MOST_CONNECTIONS, IDLE_S, LARGEST_BODY, ui_site_answer, site };
	int r = http_server_start(site->reads.loop, listener, &options, &serving.server, &ctl->err);
	if (r < 0)
		return r;
	for (size_t i = 0; i < COUNT_OF(stopping); i++) {
		uv_signal_init(site->reads.loop, &serving.signals[i]);
		serving.signals[i].data = &serving;
		uv_signal_start(&serving.signals[i], on_signal, stopping[i]);
	}
	ui_token_make(site->token);
	printf("http://%s/%s/\n", site->address, site->token);
	fflush(stdout);
	if (!option_given(&ctl->options, "no-open"))
		open_browser(site, &serving.opener);
	uv_run(site->reads.loop, UV_RUN_DEFAULT);
	return 0;
}

static int run_ui(struct ctl *ctl)
{
	uv_loop_t loop; /* the client has the default one, and runs it on another thread */
	struct ui_site site = { .reads = { .loop = &loop, .ctl = ctl, .has_quorum = true } };
	AUTO_CLOSE int listener =
		listen_on(text_or(option_value(&ctl->options, "listen"), "127.0.0.1:0"), &site, &ctl->err);
	ctl->stale = true; /* a cluster without a quorum is worth looking at */
	int r = listener < 0 ? listener : ctl_call(ctl, METHOD_CLUSTER_STATUS, NULL, NULL);
	if (r == 0 && (r = uv_loop_init(&loop)) < 0)
		error_format(&ctl->err, "cannot serve: %s", uv_strerror(r));
	if (r == 0) {
		r = serve(ctl, &site, TAKE_FD(listener));
		uv_loop_close(&loop);
	}
	free(site.address);
	free(site.alias);
	return r;
}

static const struct option_row ui_options[] = {
	{ "listen", "127.0.0.1:PORT", "a loopback address to serve on (default: a free port of 127.0.0.1)" },
	{ "no-open", NULL, "only print the URL, and open no browser" },
	{ 0 },
};

const struct ctl_command ui_command = { .verb = "",
					.usage = "",
					.summary = "show the cluster in a browser, until interrupted",
					.run = run_ui,
					.kind = COMMAND_ATTACHES,
					.options = ui_options };
