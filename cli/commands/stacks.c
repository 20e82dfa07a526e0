/* flightrec stacks: where the threads of many processes are, as one tree. */
#include <pthread.h>
#include <string.h>

#include "cli/commands/group.h"
#include "cli/commands/source.h"
#include "cli/render/members.h"
#include "cli/render/stacks.h"
#include "common/fleet/node_set.h"
#include "common/fleet/stacks.h"
#include "common/util/format.h"
#include "common/util/log.h"

/* A snapshot that is named twice counts once. What cannot be read counts as damage. */
static int add_snapshot(struct invocation *invocation, const char *name,
			const Pb__StacksQuestion *question, struct map *seen, struct fleet_sum *sum)
{
	CLEANUP(reader_freep) struct reader *reader = NULL;
	AUTO_FREE char *path = NULL;
	const Pb__Snapshot *snapshot;
	uint64_t key;

	if (source_snapshot(invocation, name, &path) < 0) {
		invocation->damages++;
		return 0;
	}
	if (!(reader = source_open(invocation, path)))
		return 0;
	if (!(snapshot = reader_snapshot(reader)) || !reader_report(reader)) {
		source_damaged(invocation, path, "it is no snapshot, or has lost its threads");
		return 0;
	}
	key = hash_bytes(hash_bytes(0, snapshot->node, strlen(snapshot->node)), snapshot->id,
			 strlen(snapshot->id));
	if (map_get(seen, key))
		return 0;
	if (map_put(seen, key, sum) < 0)
		return -ENOMEM;
	return stacks_add_report(sum, question, snapshot, reader_snapshot_process(reader),
				 reader_report(reader));
}

static int read_named(struct invocation *invocation, const Pb__FleetRequest *request,
		      struct fleet_sum **sum, Pb__FleetAnswer **answer)
{
	CLEANUP(map_free) struct map seen = { 0 };
	int r = fleet_sum_new(request, sum);

	for (size_t i = 0; r >= 0 && i < invocation->argument_count; i++)
		r = add_snapshot(invocation, invocation->arguments[i], request->stacks, &seen,
				 *sum);
	if (r >= 0)
		r = fleet_sum_finish(*sum, answer);
	if (r < 0)
		log_errno(r, "cannot merge the stacks");
	return r;
}

/* Merged stacks no longer tell which snapshots they are of, but they do tell of which nodes. */
struct sources {
	pthread_mutex_t lock;
	struct node_set seen, repeated;
	int error;
};

static int note_sources(struct sources *sources, const Pb__Stacks *stacks)
{
	CLEANUP(node_set_free) struct node_set fresh = { 0 };
	CLEANUP(node_set_free) struct node_set old = { 0 };
	CLEANUP(arena_free) struct arena arena = { 0 };
	const Pb__NodeSet *nodes;
	int r;

	if ((r = stacks_list_nodes(stacks, &fresh)) < 0 ||
	    (r = stacks_list_nodes(stacks, &old)) < 0 ||
	    (r = node_set_subtract(&fresh, &sources->seen)) < 0 ||
	    (r = node_set_subtract(&old, &fresh)) < 0 ||
	    (r = stacks_list_nodes(stacks, &sources->seen)) < 0)
		return r;
	nodes = node_set_describe(&old, &arena);
	return nodes ? node_set_merge(&sources->repeated, nodes) : -ENOMEM;
}

static void hear_store(void *user, struct host *host, const char *socket,
		       const Pb__FleetAnswer *answer)
{
	struct sources *sources = user;

	(void)host, (void)socket;
	pthread_mutex_lock(&sources->lock);
	if (!sources->error && answer->stacks)
		sources->error = note_sources(sources, answer->stacks);
	pthread_mutex_unlock(&sources->lock);
}

/* repeated gets the nodes whose snapshots came from more than one host. */
static int ask_stores(struct invocation *invocation, Pb__FleetRequest *request,
		      struct fleet_sum **sum, Pb__FleetAnswer **answer, struct node_set *repeated)
{
	struct sources sources = { .lock = PTHREAD_MUTEX_INITIALIZER };
	const struct group_audience audience = { .hosts = invocation->hosts->all,
						 .host_count = invocation->hosts->count,
						 .hear = hear_store,
						 .user = &sources };
	int r = group_ask_audience(invocation, &audience, request, sum, answer);

	node_set_free(&sources.seen);
	*repeated = sources.repeated;
	return r == 0 && sources.error ? log_errno(sources.error, "cannot merge the stacks") : r;
}

static void warn_of_repeats(struct invocation *invocation, const Pb__NodeSet *repeated)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };

	if (!repeated->n_families)
		return;
	put_nodes(&names, repeated, NODE_RANGES_SHOWN);
	log_message("several hosts have snapshots of %s, and each copy is counted; ask only the "
		    "highest collector, or pull them into one store",
		    buffer_string(&names));
	invocation->damages++;
}

static int print_text(struct invocation *invocation, const struct stacks_view *view)
{
	CLEANUP(screen_free)
	struct screen screen =
		screen_new(invocation->palette, invocation_option(invocation, "full") != NULL);

	stacks_put(&screen, view);
	if (screen.text.failed)
		return -ENOMEM;
	invocation_page(invocation);
	fputs(buffer_string(&screen.text), stdout);
	return 0;
}

static int print(struct invocation *invocation, const Pb__FleetAnswer *answer, bool is_stored,
		 struct node_set *repeated)
{
	CLEANUP(stack_tree_free) struct stack_tree tree = { 0 };
	CLEANUP(arena_free) struct arena arena = { 0 };
	const struct stacks_view view = { answer, &tree, is_stored,
					  node_set_describe(repeated, &arena) };
	int r = view.repeated ? stack_tree_build(&tree, answer->stacks, answer->processes)
			      : -ENOMEM;

	if (r == 0)
		warn_of_repeats(invocation, view.repeated);
	if (r == 0 && invocation->json)
		stacks_print_json(&view, stdout);
	else if (r == 0 && tree.n_ends)
		r = print_text(invocation, &view);
	else if (r == 0 && answer->processes && !invocation->damages)
		log_message("no thread is known");
	else if (r == 0 && !group_is_narrowed(invocation) && !invocation->damages)
		log_message("%s", !is_stored ? "no process is being recorded"
				  : invocation_has_times(invocation) ? "no snapshots from that time"
								     : "no snapshots");
	return r < 0 ? log_errno(r, "cannot print the stacks") : 0;
}

static int stacks(struct invocation *invocation)
{
	CLEANUP(fleet_sum_freep) struct fleet_sum *sum = NULL;
	CLEANUP(node_set_free) struct node_set repeated = { 0 };
	Pb__StacksQuestion question = PB__STACKS_QUESTION__INIT;
	Pb__FleetRequest request = PB__FLEET_REQUEST__INIT;
	bool has_names = invocation->argument_count > 0;
	Pb__FleetAnswer *answer = NULL;
	int r;

	if (has_names && group_is_narrowed(invocation))
		return invocation_misused(invocation,
					  "name snapshots, or choose them with --stored; not both");
	question.by_line = invocation_option(invocation, "by-line") != NULL;
	question.stored = has_names || invocation_has_times(invocation) ||
			  invocation_option(invocation, "stored");
	request.question_case = PB__FLEET_REQUEST__QUESTION_STACKS;
	request.stacks = &question;
	if (has_names)
		r = read_named(invocation, &request, &sum, &answer);
	else if (question.stored && invocation->hosts)
		r = ask_stores(invocation, &request, &sum, &answer, &repeated);
	else
		r = group_ask(invocation, &request, &sum, &answer);
	if (r < 0 || print(invocation, answer, question.stored, &repeated) < 0)
		return EXIT_FAILURE;
	/* Those of a local store have been named one by one. */
	if (answer->stacks->unreadable && invocation->hosts)
		log_message("%s snapshot%s could not be read; 'flightrec verify' there names them",
			    format_count(answer->stacks->unreadable).text,
			    plural(answer->stacks->unreadable));
	return answer->stacks->unreadable ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_stacks = {
	.name = "stacks",
	.arguments = "[SNAPSHOT]...",
	.summary = "Merge the stacks of all threads into one tree, and name the odd one out",
	.details = "It stops each live process for a moment, and stores nothing. With SNAPSHOT,\n"
		   "--stored, --since or --until it reads snapshots instead.\n",
	.common = TAKES_DIR | TAKES_SOCKET | TAKES_HOSTS | TAKES_GROUP | TAKES_TIMES | TAKES_JSON |
		  TAKES_PAGER,
	.options =
		(const struct command_option[]){
			{ "stored", 0, NULL, "read the stored snapshots, not the live processes" },
			{ "by-line", 0, NULL,
			  "tell apart calls from different lines of a function" },
			{ "full", 0, NULL, "show every frame and class, not just one screen" },
			{ 0 },
		},
	.max_arguments = SIZE_MAX,
	.run = stacks,
};
