/*
 * A verb is one file that defines one struct command: what it accepts, its help, and a function.
 * The function gets everything that the user typed as an invocation, and returns the exit status.
 * It writes to stdout without checking: main() does that once, at the end.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "cli/render/terminal.h"

#define EXIT_USAGE 2

/* The options that mean the same to every verb that takes them. */
enum common_option {
	TAKES_DIR = 1 << 0,
	TAKES_SOCKET = 1 << 1,
	TAKES_JSON = 1 << 2,
	TAKES_TIMES = 1 << 3, /* --since and --until */
	TAKES_PAGER = 1 << 4, /* --no-pager, for verbs that call invocation_page() */
	TAKES_HOSTS = 1 << 5, /* --host, --hosts, --identity and --timeout */
	TAKES_GROUP = 1 << 6, /* --node, --exe and --unit, for verbs that call group_ask() */
};

struct command_option {
	const char *name;  /* without the dashes */
	char letter;       /* or 0 */
	const char *value; /* what the help calls its value; NULL if it takes none */
	const char *help;
};

struct given_option {
	const char *name, *value;
};

struct invocation {
	const struct command *command;
	const char *dir, *socket; /* NULL unless given */
	struct hosts *hosts;      /* likewise */
	int64_t patience;         /* --timeout or its default; set with hosts or TAKES_GROUP */
	bool json;
	int64_t since, until; /* both inclusive; INT64_MIN and INT64_MAX unless given */
	char **arguments;     /* those that are not options, then NULL */
	size_t argument_count;
	struct given_option *options; /* in the order given */
	size_t option_count;

	const struct palette *palette; /* for stdout */
	struct pager pager;
	bool has_reached_recorder, has_missed_recorder; /* for reach_list() */
	size_t damages; /* if there are any, success becomes exit status 1 */
};

struct command {
	const char *name;
	const char *arguments; /* for the usage line, such as "SQL [SNAPSHOT]"; or NULL */
	const char *summary;   /* a line, without a full stop */
	const char *details;   /* more lines for its own help, each with its newline; or NULL */
	unsigned common;       /* enum common_option */
	const struct command_option *options; /* until one without a name; or NULL */
	size_t min_arguments, max_arguments;
	bool wraps_command; /* the first argument ends the options, and any number may follow */
	bool arguments_are_hosts;
	int (*run)(struct invocation *invocation);
};

extern const struct command command_run, command_list, command_show, command_tail, command_status,
	command_profile, command_blame, command_verify, command_query, command_snapshot,
	command_attach, command_pull, command_serve, command_export, command_certs, command_extract,
	command_sites, command_stacks, command_history, command_groups, command_values;

void command_print_help(const struct command *command, FILE *out);

/* argv[0] is the verb. Returns 0, or an exit status after saying why. */
int invocation_parse(struct invocation *invocation, const struct command *command, int argc,
		     char **argv);
/* Waits for the pager too. */
void invocation_free(struct invocation *invocation);

/* The last value given for an option, "" if it takes none; NULL if it was not given. */
const char *invocation_option(const struct invocation *invocation, const char *name);
/* Each value of a repeatable option in turn, then NULL. *position starts at 0. */
const char *invocation_next_option(const struct invocation *invocation, const char *name,
				   size_t *position);
/* The argument, or NULL if there are not that many. */
const char *invocation_argument(const struct invocation *invocation, size_t index);
/* True if --since or --until was given. */
bool invocation_has_times(const struct invocation *invocation);

/* Says what is wrong and where the help is, and returns EXIT_USAGE. */
int invocation_misused(const struct invocation *invocation, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Sends the rest of stdout through a pager, if it is a terminal and --no-pager was not given. */
void invocation_page(struct invocation *invocation);
