/* Turns a verb's part of the command line into an invocation, and describes it as help. */
#include "cli/commands/command.h"

#include <assert.h>
#include <getopt.h>
#include <stdarg.h>
#include <string.h>

#include "cli/commands/hosts.h"
#include "common/store/origin.h"
#include "common/util/base.h"
#include "common/util/log.h"
#include "common/util/moment.h"
#include "common/util/os.h"

#define OPTIONS_MAX 32
#define FIRST_CODE 256 /* getopt's code for a long option is this plus its index */
#define ARGUMENT_CODE 1

static const struct {
	unsigned flag; /* 0: every verb takes it */
	struct command_option option;
} common_options[] = {
	{ TAKES_GROUP, { "node", 0, "GLOB", "only the nodes with such a name; repeatable" } },
	{ TAKES_GROUP,
	  { "exe", 0, "GLOB", "only such executables, by name or by path; repeatable" } },
	{ TAKES_GROUP, { "unit", 0, "GLOB", "only the processes of such units; repeatable" } },
	{ TAKES_DIR,
	  { "dir", 0, "STORE",
	    "the store (default: $FLIGHTREC_DIR, else yours and the system's)" } },
	{ TAKES_SOCKET, { "socket", 0, "PATH", "the recorder's socket" } },
	{ TAKES_HOSTS,
	  { "host", 0, "HOST", "another machine: HOST[:PORT] or ssh://USER@HOST; repeatable" } },
	{ TAKES_HOSTS, { "hosts", 0, "FILE", "a list of them" } },
	{ TAKES_HOSTS,
	  { "identity", 0, "FILE", "your certificate for them (default: $FLIGHTREC_IDENTITY)" } },
	{ TAKES_HOSTS,
	  { "timeout", 0, "DURATION", "how long one may take to answer (default: 10s)" } },
	{ TAKES_TIMES,
	  { "since", 0, "TIME", "nothing before TIME: -5min, today, 2025-03-01 14:00" } },
	{ TAKES_TIMES, { "until", 0, "TIME", "nothing after TIME" } },
	{ TAKES_JSON, { "json", 0, NULL, "print JSON" } },
	{ TAKES_PAGER, { "no-pager", 0, NULL, "do not use a pager" } },
	{ 0, { "help", 'h', NULL, "print this help" } },
};

/* All the options of a verb, and the same in getopt's two forms. */
struct option_set {
	const struct command_option *options[OPTIONS_MAX];
	size_t count;
	struct option longs[OPTIONS_MAX + 1];
	char letters[2 * OPTIONS_MAX + 3];
};

static void option_set_add(struct option_set *set, const struct command_option *option)
{
	char *end = set->letters + strlen(set->letters);

	assert(set->count < OPTIONS_MAX);
	set->longs[set->count] = (struct option){
		.name = option->name,
		.has_arg = option->value ? required_argument : no_argument,
		.val = FIRST_CODE + (int)set->count,
	};
	set->options[set->count++] = option;
	if (option->letter) {
		end[0] = option->letter;
		end[1] = option->value ? ':' : '\0';
	}
}

static void option_set_init(struct option_set *set, const struct command *command)
{
	/* With "-", options can follow arguments even under POSIXLY_CORRECT. */
	*set = (struct option_set){ .letters = { command->wraps_command ? '+' : '-', ':' } };
	for (const struct command_option *own = command->options; own && own->name; own++)
		option_set_add(set, own);
	for (size_t i = 0; i < ARRAY_SIZE(common_options); i++)
		if (!common_options[i].flag || (command->common & common_options[i].flag))
			option_set_add(set, &common_options[i].option);
}

static const struct command_option *option_set_find(const struct option_set *set, int code)
{
	for (size_t i = 0; code && i < set->count; i++)
		if (code == set->longs[i].val || code == set->options[i]->letter)
			return set->options[i];
	return NULL;
}

void command_print_help(const struct command *command, FILE *out)
{
	struct option_set set;

	option_set_init(&set, command);
	fprintf(out, "Usage: flightrec %s [OPTION]...%s%s\n\n%s.\n%s\nOptions:\n", command->name,
		command->arguments ? " " : "", command->arguments ? command->arguments : "",
		command->summary, command->details ? command->details : "");
	for (size_t i = 0; i < set.count; i++) {
		const struct command_option *option = set.options[i];
		const char letter[] = { '-', option->letter, ',', '\0' };
		char name[64];

		snprintf(name, sizeof(name), "--%s %s", option->name,
			 option->value ? option->value : "");
		fprintf(out, "  %3s %-18s %s\n", option->letter ? letter : "", name, option->help);
	}
}

int invocation_misused(const struct invocation *invocation, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	log_message("%s", text);
	fprintf(stderr, "Try 'flightrec %s --help'.\n", invocation->command->name);
	return EXIT_USAGE;
}

/* Explains why getopt refused word. */
static int refuse_option(const struct invocation *invocation, const struct option_set *set,
			 const char *word)
{
	const struct command_option *option = option_set_find(set, optopt);
	const char *verb = invocation->command->name;

	if (option && option->value)
		return invocation_misused(invocation, "--%s needs a value: --%s %s", option->name,
					  option->name, option->value);
	if (option)
		return invocation_misused(invocation, "--%s takes no value", option->name);
	if (optopt)
		return invocation_misused(invocation, "%s has no option '-%c'", verb, optopt);
	return invocation_misused(invocation, "%s has no option '%s'", verb, word);
}

static int split_words(struct invocation *invocation, int argc, char **argv)
{
	struct option_set set;
	int code;

	option_set_init(&set, invocation->command);
	optind = 0;
	while ((code = getopt_long(argc, argv, set.letters, set.longs, NULL)) != -1) {
		const struct command_option *option = option_set_find(&set, code);

		if (code == ARGUMENT_CODE)
			invocation->arguments[invocation->argument_count++] = optarg;
		else if (option)
			invocation->options[invocation->option_count++] =
				(struct given_option){ option->name, option->value ? optarg : "" };
		else
			return refuse_option(invocation, &set, argv[optind - 1]);
	}
	while (optind < argc)
		invocation->arguments[invocation->argument_count++] = argv[optind++];
	return 0;
}

static int take_time(const struct invocation *invocation, const char *name, int64_t now,
		     int64_t *time)
{
	const char *text = invocation_option(invocation, name);
	int error = text ? moment_parse(text, now, time) : 0;

	if (error == -ERANGE)
		return invocation_misused(invocation, "--%s: '%s' is out of range", name, text);
	if (error < 0)
		return invocation_misused(
			invocation,
			"--%s: '%s' is not a time such as -5min, '2h ago', today or '2025-03-01 14:00'",
			name, text);
	return 0;
}

/* An unset variable in a script must not pass for a selection. */
static int check_globs(const struct invocation *invocation)
{
	for (size_t i = 0; i < ARRAY_SIZE(common_options); i++) {
		const char *name = common_options[i].option.name, *glob;

		if (!(common_options[i].flag & invocation->command->common & TAKES_GROUP))
			continue;
		for (size_t at = 0; (glob = invocation_next_option(invocation, name, &at));)
			if (!*glob)
				return invocation_misused(invocation, "--%s is empty", name);
	}
	return 0;
}

static int take_common_options(struct invocation *invocation)
{
	int64_t now = clock_ns(CLOCK_REALTIME);

	invocation->dir = invocation_option(invocation, "dir");
	invocation->socket = invocation_option(invocation, "socket");
	invocation->json = invocation_option(invocation, "json") != NULL;
	if (invocation->dir && !*invocation->dir)
		return invocation_misused(invocation, "--dir is empty");
	if (take_time(invocation, "since", now, &invocation->since) ||
	    take_time(invocation, "until", now, &invocation->until))
		return EXIT_USAGE;
	if (invocation->since > invocation->until)
		return invocation_misused(invocation, "--since is later than --until");
	return check_globs(invocation);
}

static int check_arguments(const struct invocation *invocation)
{
	const struct command *command = invocation->command;

	if (invocation->argument_count < command->min_arguments)
		return invocation_misused(invocation, "an argument is missing: flightrec %s %s",
					  command->name, command->arguments);
	if (!command->wraps_command && invocation->argument_count > command->max_arguments)
		return invocation_misused(invocation, "unexpected argument '%s'",
					  invocation->arguments[command->max_arguments]);
	return 0;
}

int invocation_parse(struct invocation *invocation, const struct command *command, int argc,
		     char **argv)
{
	size_t most_options = 1;
	int status;

	/* One word can hold many one-letter options. */
	for (int i = 1; i < argc; i++)
		most_options += strlen(argv[i]);
	*invocation = (struct invocation){
		.command = command,
		.since = INT64_MIN,
		.until = INT64_MAX,
		.arguments = calloc((size_t)argc + 1, sizeof(char *)),
		.options = calloc(most_options, sizeof(struct given_option)),
		.palette = palette_for(stdout),
	};
	if (!invocation->arguments || !invocation->options) {
		log_errno(-ENOMEM, "cannot read the command line");
		return EXIT_FAILURE;
	}
	status = split_words(invocation, argc, argv);
	if (status || invocation_option(invocation, "help"))
		return status;
	status = take_common_options(invocation);
	if (status == 0)
		status = check_arguments(invocation);
	return status ? status : hosts_take(invocation);
}

void invocation_free(struct invocation *invocation)
{
	pager_stop(&invocation->pager);
	origin_unmount_all();
	hosts_free(invocation->hosts);
	free(invocation->arguments);
	free(invocation->options);
}

const char *invocation_next_option(const struct invocation *invocation, const char *name,
				   size_t *position)
{
	while (*position < invocation->option_count) {
		const struct given_option *given = &invocation->options[(*position)++];

		if (strcmp(given->name, name) == 0)
			return given->value;
	}
	return NULL;
}

const char *invocation_option(const struct invocation *invocation, const char *name)
{
	const char *last = NULL, *value;

	for (size_t position = 0; (value = invocation_next_option(invocation, name, &position));)
		last = value;
	return last;
}

const char *invocation_argument(const struct invocation *invocation, size_t index)
{
	return index < invocation->argument_count ? invocation->arguments[index] : NULL;
}

bool invocation_has_times(const struct invocation *invocation)
{
	return invocation->since != INT64_MIN || invocation->until != INT64_MAX;
}

void invocation_page(struct invocation *invocation)
{
	if (!invocation_option(invocation, "no-pager"))
		pager_start(&invocation->pager);
}
