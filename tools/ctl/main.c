/* ctl NOUN VERB: finds the command, reads its options, and turns its result into an exit status. */
#include <locale.h>
#include <signal.h>

#include "proto/base/command_list.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/base/version.h"
#include "tools/ctl/calls/connect.h"
#include "tools/ctl/ctl.h"
#include "tools/ctl/flags/docker_spellings.h"

#define USAGE "[OPTIONS] NOUN VERB [OPTIONS] [OPERANDS]"
#define SUMMARY "Drives a Paddock cluster through any of its managers"

enum { EXIT_BAD_INPUT = 2, EXIT_NO_MANAGER = 3 };

static const struct noun {
	const char *name;
	const char *summary;
	const struct ctl_command *commands;
} nouns[] = {
	{ "stack", "deploy and remove sets of services from stack files", stack_commands },
	{ "service", "create, update, scale and look at services", service_commands },
	{ "task", "look at, enter and restart the tasks that services run", task_commands },
	{ "image", "look at the images that nodes have", image_commands },
	{ "volume", "look at, release and delete the data that containers keep", volume_commands },
	{ "node", "look at and change the machines that run tasks", node_commands },
	{ "network", "make and look at the networks of containers", network_commands },
	{ "secret", "give tasks files that are kept sealed", document_commands },
	{ "config", "give tasks files", document_commands },
	{ "team", "share the cluster between teams, with quotas", team_commands },
	{ "cluster", "status, events, join tokens, settings and backups", cluster_commands },
	{ "manager", "look at and change the set of managers", manager_commands },
	{ "context", "give remote users an identity, and revoke it", context_commands },
	{ "ui", "show the cluster in a browser", &ui_command },
};

/* A noun without verbs is a command by itself. */
static bool has_verbs(const struct noun *noun)
{
	return *noun->commands->verb != '\0';
}

static struct short_text command_name(const struct noun *noun, const struct ctl_command *command)
{
	struct short_text name;
	snprintf(name.text, sizeof(name.text), "ctl %s%s%s", noun->name, has_verbs(noun) ? " " : "", command->verb);
	return name;
}

static const struct option_row common_options[] = {
	{ "socket", "PATH", "a manager's socket (default: PADDOCK_SOCKET, the installed manager, or paddock dev)" },
	{ "context", "NAME|PATH", "speak over TLS as this context (default: PADDOCK_CONTEXT)" },
	{ "managers", "HOST:PORT[,...]", "with a context, dial these and not the addresses in it" },
	{ "format", "table|json", "tables for people (the default), or JSON for scripts" },
	{ "timeout", "DURATION", "give up after this long (default: wait, but only 10s for a leader)" },
	{ 0 },
};
static const struct option_row no_options[] = { { 0 } };
static const struct option_row program_options[] = { VERSION_OPTION, { 0 } };
static const struct option_row kind_options[][2] = {
	[COMMAND_READS] = { { "stale", NULL, "ask this manager for what it has, with or without a quorum" } },
	[COMMAND_CHANGES] = { { "detach", NULL, "return once the change is committed", 'd' } },
	[COMMAND_ATTACHES] = { { 0 } },
};

/* Returns the options that a command has because it prints a table or waits for tasks. */
static const struct option_row *output_options(const struct ctl_command *command)
{
	static const struct option_row of_listings[] = {
		{ "quiet", NULL, "print only ids, or names where there are none", 'q' },
		{ "filter", "COLUMN=VALUE", "only rows with this value, or whose id or name begins with it", 'f' },
		{ 0 },
	};
	static const struct option_row of_changes[] = { { "quiet", NULL, "show no progress", 'q' }, { 0 } };
	if (text_equal(command->verb, "ls") || text_equal(command->verb, "ps") || text_equal(command->verb, "services"))
		return of_listings;
	return command->shows_progress ? of_changes : no_options;
}

static void print_summaries(bool with_verbs)
{
	for (const struct noun *noun = nouns; noun < nouns + COUNT_OF(nouns); noun++)
		if (has_verbs(noun) == with_verbs)
			printf("  %-10s %s\n", noun->name, noun->summary);
}

static void print_nouns(void)
{
	puts("Usage: ctl " USAGE "\n\n" SUMMARY ".\n\nNouns:");
	print_summaries(true);
	puts("\nWithout a verb:");
	print_summaries(false);
	puts("\nOptions:");
	options_print_help(common_options, stdout);
	options_print_help(program_options, stdout);
	puts("\nExit status: 0 done; 1 failed or timed out; 2 bad usage or input; 3 no manager or no quorum.");
}

static void print_verbs(const struct noun *noun)
{
	printf("Usage: ctl %s VERB [OPTIONS] [OPERANDS]\n\nVerbs:\n", noun->name);
	for (const struct ctl_command *command = noun->commands; command->verb; command++)
		printf("  %-10s %s\n", command->verb, command->summary);
}

static void print_command(const struct noun *noun, const struct ctl_command *command)
{
	printf("Usage: %s [OPTIONS] %s\n\n%c%s.\n\nOptions:\n", command_name(noun, command).text, command->usage,
	       command->summary[0] - 'a' + 'A', command->summary + 1);
	if (command->options)
		options_print_help(command->options, stdout);
	if (command->more_options)
		options_print_help(command->more_options, stdout);
	options_print_help(output_options(command), stdout);
	options_print_help(kind_options[command->kind], stdout);
	options_print_help(common_options, stdout);
}

static void list_command(const struct noun *noun, const struct ctl_command *command)
{
	if (command->fill_options)
		command->fill_options();
	const struct option_row *tables[] = { kind_options[command->kind], output_options(command), command->options,
					      command->more_options, NULL };
	command_list_print(command_name(noun, command).text, command->usage, command->summary, tables,
			   command->operands_are_a_command);
}

static void list_commands(void)
{
	command_list_print("ctl", USAGE, SUMMARY,
			   (const struct option_row *[]){ common_options, program_options, NULL }, false);
	for (const struct noun *noun = nouns; noun < nouns + COUNT_OF(nouns); noun++) {
		if (!has_verbs(noun)) {
			list_command(noun, noun->commands);
			continue;
		}
		AUTO_FREE char *group = xasprintf("ctl %s", noun->name);
		command_list_print(group, "VERB", noun->summary, (const struct option_row *[]){ NULL }, false);
		for (const struct ctl_command *command = noun->commands; command->verb; command++)
			list_command(noun, command);
	}
}

static int refuse_word(const struct suggestion *suggestion, const char *where, struct error *err)
{
	if (suggestion_is_close(suggestion))
		return error_set(err, -EINVAL, "unknown command \"%.80s\"; did you mean %s?", suggestion->word,
				 suggestion->best);
	return error_set(err, -EINVAL, "unknown command \"%.80s\"; see ctl %s%s--help", suggestion->word, where,
			 *where ? " " : "");
}

static int find_noun(const char *name, const char *verb, const struct noun **ret, struct error *err)
{
	struct suggestion suggestion = { .word = name };
	for (*ret = nouns; *ret < nouns + COUNT_OF(nouns); ++*ret) {
		if (text_equal((*ret)->name, name))
			return 0;
		suggestion_offer(&suggestion, (*ret)->name);
	}
	return docker_command_refuse(name, verb, err) ?: refuse_word(&suggestion, "", err);
}

static int find_verb(const struct noun *noun, const char *verb, const struct ctl_command **ret, struct error *err)
{
	struct suggestion suggestion = { .word = verb };
	for (*ret = noun->commands; (*ret)->verb; ++*ret) {
		if (text_equal((*ret)->verb, docker_verb_meant(noun->name, verb)))
			return 0;
		suggestion_offer(&suggestion, (*ret)->verb);
	}
	return docker_command_refuse(noun->name, verb, err) ?: refuse_word(&suggestion, noun->name, err);
}

static int read_common_options(struct ctl *ctl, const struct ctl_command *command)
{
	static const struct enum_name format_names[] = { { false, "table" }, { true, "json" }, { 0 } };
	int json;
	if (enum_parse(format_names, text_or(option_value(&ctl->options, "format"), "table"), &json, &ctl->err) < 0)
		return error_prefix(&ctl->err, -EINVAL, "--format");
	ctl->json = json;
	ctl->stale = option_given(&ctl->options, "stale");
	if (option_quantity(&ctl->options, "timeout", duration_parse, &ctl->timeout_ms, &ctl->err) < 0)
		return -EINVAL;
	ctl->deadline_ms = ctl->timeout_ms > 0 ? clock_monotonic_ms() + ctl->timeout_ms : 0;
	return command->kind == COMMAND_LOCAL ? 0 : ctl_choose_manager(ctl);
}

/* `argv` begins with the verb, or with a noun that has none. */
static int run_command(struct ctl *ctl, const struct noun *noun, int argc, char **argv)
{
	const struct ctl_command *command = noun->commands;
	if (has_verbs(noun) && find_verb(noun, argv[0], &command, &ctl->err) < 0)
		return -EINVAL;
	if (command->fill_options)
		command->fill_options();
	AUTO_FREE struct option_row *dockers = docker_flags_of(noun->name, command->verb);
	const struct option_row *tables[] = { common_options,
					      kind_options[command->kind],
					      output_options(command),
					      command->options ?: no_options,
					      command->more_options ?: no_options,
					      dockers,
					      NULL };
	array_clear(&ctl->options.operands);
	if (options_parse(argc, argv, tables, command->operands_are_a_command, &ctl->options, &ctl->err) < 0 ||
	    docker_flags_refuse(&ctl->options, dockers, &ctl->err) < 0)
		return -EINVAL;
	if (ctl->options.operands.count > command->most_operands)
		docker_take_driver(&ctl->options, command->options, argc, argv);
	if (option_given(&ctl->options, "help")) {
		print_command(noun, command);
		return 0;
	}
	/* --stale and --detach may come before the noun, where it was not known yet whether they apply. */
	for (size_t kind = 0; kind < COUNT_OF(kind_options); kind++)
		if (kind != command->kind && kind_options[kind]->name &&
		    option_given(&ctl->options, kind_options[kind]->name))
			return error_set(&ctl->err, -EINVAL, "--%s does not apply to %s", kind_options[kind]->name,
					 command_name(noun, command).text);
	ctl->operands = ctl->options.operands;
	ctl->noun = noun->name;
	if (ctl->operands.count < command->least_operands || ctl->operands.count > command->most_operands)
		return error_set(&ctl->err, -EINVAL, "expected %s [OPTIONS]%s%s", command_name(noun, command).text,
				 *command->usage ? " " : "", command->usage);
	return read_common_options(ctl, command) ?: command->run(ctl);
}

static int run(struct ctl *ctl, int argc, char **argv)
{
	if (argc == 2 && text_equal(argv[1], LIST_COMMANDS_OPTION)) {
		list_commands();
		return 0;
	}
	const struct option_row *tables[] = { common_options, program_options, kind_options[COMMAND_READS],
					      kind_options[COMMAND_CHANGES], NULL };
	if (options_parse(argc, argv, tables, true, &ctl->options, &ctl->err) < 0)
		return -EINVAL;
	if (option_given(&ctl->options, "version")) {
		version_print("ctl");
		return 0;
	}
	int left = (int)ctl->options.operands.count;
	char **words = argv + argc - left;
	if (left == 0 || text_equal(words[0], "help")) {
		print_nouns();
		return left > 0 || option_given(&ctl->options, "help")
			       ? 0
			       : error_set(&ctl->err, -EINVAL, "expected a noun and a verb");
	}
	const struct noun *noun;
	if (find_noun(words[0], words[1], &noun, &ctl->err) < 0)
		return -EINVAL;
	if (!has_verbs(noun))
		return run_command(ctl, noun, left, words);
	if (left == 1 || text_equal(words[1], "--help") || text_equal(words[1], "-h")) {
		print_verbs(noun);
		return left > 1 || option_given(&ctl->options, "help")
			       ? 0
			       : error_set(&ctl->err, -EINVAL, "expected a verb");
	}
	return run_command(ctl, noun, left - 1, words + 1);
}

int main(int argc, char **argv)
{
	/* Our text is UTF-8 whatever the user's locale, and tables need its widths. */
	setlocale(LC_CTYPE, "C.UTF-8");
	signal(SIGPIPE, SIG_IGN);
	struct ctl ctl = { .client.loop = uv_default_loop() };
	int r = 0;
	for (int i = 1; r == 0 && i < argc; i++)
		if (!text_is_utf8(argv[i], strlen(argv[i])))
			r = error_set(&ctl.err, -EINVAL, "the argument \"%.80s\" is not valid UTF-8", argv[i]);
	if (r == 0)
		r = run(&ctl, argc, argv);
	if ((fflush(stdout) != 0 || ferror(stdout)) && r == 0 && errno != EPIPE)
		r = error_set(&ctl.err, -EIO, "cannot write the output: %s", strerror(errno));
	if (r < 0)
		log_complain("%s", ctl.err.message);
	client_close(&ctl.client);
	options_clear(&ctl.options);
	return r == 0 ? ctl.exit_status : r == -EINVAL ? EXIT_BAD_INPUT : r == -EAGAIN ? EXIT_NO_MANAGER : EXIT_FAILURE;
}
