#include "cli/commands/result.h"

#include <string.h>

#include "cli/commands/hosts.h"
#include "cli/commands/source.h"
#include "cli/commands/timeline.h"
#include "common/util/log.h"

/* The host that is to run it, or NULL. */
static struct host *choose_host(const struct invocation *invocation, const char *snapshot)
{
	if (snapshot)
		return strstr(snapshot, SNAPSHOT_SUFFIX) ? host_of(snapshot) : NULL;
	return invocation->hosts && invocation->hosts->count == 1 ? invocation->hosts->all[0]
								  : NULL;
}

static int add_snapshot(struct invocation *invocation, const char *name, struct path_list *files)
{
	AUTO_FREE char *path = NULL;
	int r = source_snapshot(invocation, name, &path);

	if (r == 0 && (r = path_list_add(files, path)) < 0)
		log_errno(r, "cannot open %s", path);
	return r;
}

int result_open(struct result *result, struct invocation *invocation, const char *sql)
{
	const char *name = invocation_argument(invocation, 1);
	int r = name ? add_snapshot(invocation, name, &result->files) : 0;

	if (r < 0)
		return r;
	result->input = (struct query_input){
		.files = &result->files,
		.snapshots = name ? &result->files : &result->snapshots,
		.nodes = &result->nodes,
		.since = invocation->since,
		.until = invocation->until,
		.on_damage = source_damaged,
		.user = invocation,
	};
	result->there = (struct host_query){
		.host = choose_host(invocation, name ? result->files.paths[0] : NULL),
		.on_damage = source_damaged,
		.user = invocation,
	};
	if (result->there.host)
		return 0;
	if (!name && ((r = source_list(invocation, STORE_WINDOWS, &result->files)) < 0 ||
		      (r = source_list(invocation, STORE_SNAPSHOTS, &result->snapshots)) < 0))
		return r;
	if (query_may_need_nodes(sql) &&
	    (r = source_list(invocation, STORE_NODES, &result->nodes)) < 0)
		return r;
	if (invocation->hosts && query_may_need_clocks(sql)) {
		result->input.clocks = &result->clocks;
		if ((r = timeline_find_clocks(invocation, &result->files, &result->clocks)) < 0)
			return r;
	}
	r = query_new(&result->input, &result->here);
	return r < 0 ? log_errno(r, "cannot start the query") : 0;
}

void result_free(struct result *result)
{
	query_freep(&result->here);
	host_query_free(&result->there);
	path_list_free(&result->files);
	path_list_free(&result->snapshots);
	path_list_free(&result->nodes);
	clocks_free(&result->clocks);
}

/* On the wire 0 is no bound, so the epoch itself gives way to its neighbour. */
static int64_t bound_on_wire(int64_t time, int64_t none)
{
	if (time == 0)
		return none < 0 ? -1 : 1;
	return time == none ? 0 : time;
}

int result_start(struct result *result, const char *sql)
{
	Pb__QueryRequest request = PB__QUERY_REQUEST__INIT;

	if (result->here)
		return query_prepare(result->here, sql);
	request.sql = (char *)sql;
	if (result->files.count)
		request.snapshot = basename(result->files.paths[0]);
	request.since = bound_on_wire(result->input.since, INT64_MIN);
	request.until = bound_on_wire(result->input.until, INT64_MAX);
	return host_query_start(&result->there, &request);
}

int result_step(struct result *result)
{
	return result->here ? query_step(result->here) : host_query_step(&result->there);
}

const char *result_error(struct result *result)
{
	return result->here ? query_error(result->here) : host_query_error(&result->there);
}

/* A host sends only the message. If the statement fails here with the same, that is the place. */
int result_error_offset(struct result *result, const char *sql)
{
	const struct path_list none = { 0 };
	CLEANUP(query_freep) struct query *trial = NULL;

	if (result->here)
		return query_error_offset(result->here);
	if (query_new(&(struct query_input){ .files = &none, .snapshots = &none }, &trial) < 0 ||
	    query_prepare(trial, sql) == 0 || !strstr(result_error(result), query_error(trial)))
		return -1;
	return query_error_offset(trial);
}

struct query_stats result_stats(const struct result *result)
{
	return result->here ? query_stats(result->here) : host_query_stats(&result->there);
}

const char *result_caveat(const struct result *result)
{
	return result->here ? query_caveat(result->here) : host_query_caveat(&result->there);
}

size_t result_column_count(const struct result *result)
{
	return result->here ? query_column_count(result->here)
			    : host_query_column_count(&result->there);
}

const char *result_column_name(const struct result *result, size_t column)
{
	return result->here ? query_column_name(result->here, column)
			    : host_query_column_name(&result->there, column);
}

struct cell result_cell(struct result *result, size_t column)
{
	return result->here ? query_cell(result->here, column)
			    : host_query_cell(&result->there, column);
}
