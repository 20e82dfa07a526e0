/* What the link and `flightrec serve` answer, seen through the protocol itself. */
#include "tests/support/peer.h"
#include "tests/system/link.h"

#define ENDLESS "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "

static struct session *as_reader(void)
{
	return session_as(identity_for("reader", "ann"), link_address());
}

static Pb__Reply **ask_query(struct session *session, const char *sql, const char *snapshot)
{
	Pb__QueryRequest wish = PB__QUERY_REQUEST__INIT;

	wish.sql = (char *)sql;
	wish.snapshot = (char *)snapshot;
	return ASK(session, query, QUERY, &wish);
}

static const char *last_error_of(Pb__Reply **replies)
{
	while (replies[1])
		replies++;
	return (*replies)->error;
}

static Pb__Reply **ask_fetch(struct session *session, const char *name, uint64_t offset)
{
	Pb__FetchRequest wish = PB__FETCH_REQUEST__INIT;

	wish.folder = PB__FOLDER__FOLDER_SNAPSHOTS;
	wish.name = (char *)name;
	wish.offset = offset;
	return ASK(session, fetch, FETCH, &wish);
}

static Pb__Reply *ask_list(struct session *session)
{
	Pb__ListRequest wish = PB__LIST_REQUEST__INIT;

	wish.folder = PB__FOLDER__FOLDER_SNAPSHOTS;
	return ASK(session, list, LIST, &wish)[0];
}

static void assert_fetches(struct session *session, const char *path, size_t offset)
{
	size_t size;
	const char *content = file_read(path, &size);

	for (Pb__Reply **it = ask_fetch(session, basename(path), offset); *it; it++) {
		const Pb__Piece *piece = (*it)->piece;

		cr_assert_str_empty((*it)->error, "%s", (*it)->error);
		assert_int(piece->file_size, size);
		assert_int(piece->data.len == 0, !it[1]);
		cr_assert(!it[1] ||
			  memcmp(piece->data.data, content + offset, piece->data.len) == 0);
		offset += piece->data.len;
	}
	assert_int(offset, size);
}

/* Takes a snapshot through the session, and then reads it in each way. */
static void assert_serves(struct session *session, size_t others)
{
	struct process *program = spawn(PROGRAM("parked"));
	Pb__SnapshotRequest snapshot = PB__SNAPSHOT_REQUEST__INIT;
	Pb__StatusRequest status = PB__STATUS_REQUEST__INIT;
	const Pb__Taken *taken;
	Pb__Reply **replies;

	process_await_output(program, "ready");
	cli_ok("attach", textf("%d", program->pid));
	snapshot.pid = (uint32_t)program->pid;
	replies = ASK(session, snapshot, SNAPSHOT, &snapshot);
	cr_assert_str_empty(replies[0]->error, "%s", replies[0]->error);
	taken = replies[0]->taken;
	assert_int(ASK(session, status, STATUS, &status)[0]->status->snapshots, 1);
	assert_int(ask_list(session)->listing->n_files, 1 + others);
	assert_fetches(session, taken->path, 0);
	assert_fetches(session, taken->path, 100);
	replies = ask_query(session, "SELECT pid, 1.5 AS r, NULL FROM snapshots",
			    basename(taken->path));
	cr_assert_str_empty(replies[0]->error, "%s", replies[0]->error);
	cr_assert_str_eq(replies[0]->rows->columns[1], "r");
	assert_int(replies[0]->rows->n_rows, 1);
	assert_int(replies[0]->rows->rows[0]->cells[0]->integer, program->pid);
	cr_assert(replies[0]->rows->rows[0]->cells[1]->real == 1.5 && replies[0]->rows->done);
}

TEST(link_answers, a_reader_takes_lists_fetches_and_queries_a_snapshot)
{
	node_start(NULL);
	assert_serves(as_reader(), 0);
}

TEST(link_answers, serve_answers_from_a_store)
{
	daemon_start(NULL);
	assert_serves(session_with_serve(NULL, LIST(FLIGHTREC, "serve")), 0);
}

TEST(link_answers, serve_shows_the_users_store_together_with_the_recorders)
{
	const char *const *env =
		LIST("FLIGHTREC_DIR", textf("XDG_STATE_HOME=%s", sandbox_path("own")));

	run_with(.argv = LIST(FLIGHTREC, "run", "--", PROGRAM("null_deref")), .env = env);
	daemon_start(NULL);
	assert_serves(session_with_serve(env, LIST(FLIGHTREC, "serve")), 1);
}

TEST(link_answers, a_node_reads_nothing)
{
	struct session *session;

	node_start(NULL);
	session = session_as(identity_for("node", "web-4"), link_address());
	assert_contains(ask_list(session)->error, "node");
	assert_contains(last_error_of(ask_query(session, "SELECT 1", "")), "node");
}

TEST(link_answers, a_name_chooses_no_path)
{
	const char *name = "0123456789abcdef.frs";
	struct session *session;

	node_start(NULL);
	session = as_reader();
	file_write(textf("%s/%s", sandbox_store(), name), "secret", 6);
	assert_contains(last_error_of(ask_fetch(session, textf("../%s", name), 0)), "not the name");
	assert_contains(last_error_of(ask_query(session, "SELECT 1", textf("../%s", name))),
			"no such");
	assert_int(symlink(textf("../%s", name), textf("%s/snapshots/%s", sandbox_store(), name)),
		   0);
	cr_assert(ask_fetch(session, name, 0)[0]->piece->missing);
}

TEST(link_answers, many_rows_come_in_order)
{
	int64_t count = 0;

	node_start(NULL);
	for (Pb__Reply **it = ask_query(as_reader(), ENDLESS "SELECT i FROM n LIMIT 200000", "");
	     *it; it++)
		for (size_t i = 0; i < (*it)->rows->n_rows; i++)
			if ((*it)->rows->rows[i]->cells[0]->integer != ++count)
				cr_assert_fail("row %lld is out of place", (long long)count);
	assert_int(count, 200000);
}

TEST(link_answers, a_query_over_its_limits_fails_alone)
{
	struct session *session;

	node_start("remote.query_time=300ms", "remote.query_memory=32M");
	session = as_reader();
	assert_contains(last_error_of(ask_query(session, ENDLESS "SELECT count(*) FROM n", "")),
			"remote.query_time");
	assert_contains(last_error_of(ask_query(session, "SELECT zeroblob(600000)", "")), "a row");
	assert_contains(last_error_of(ask_query(session, "SELECT nothing_ FROM events", "")),
			"no such column");
#ifndef __SANITIZE_ADDRESS__ /* whose allocator aborts where malloc() would fail */
	assert_contains(last_error_of(ask_query(session, "SELECT length(randomblob(1e8))", "")),
			"memory");
#endif
	cr_assert_str_empty(last_error_of(ask_query(session, "SELECT 1", "")));
	assert_int(json_int(link_state(), "restarts"), 0);
}

TEST(link_answers, a_peer_may_send_only_short_messages)
{
	static const char message[(256 << 10) + 1];
	struct stream *stream;

	node_start(NULL);
	assert_int(session_open(as_reader(), &stream), 0);
	assert_int(peer_send(stream, message, sizeof(message)), -EMSGSIZE);
	assert_int(peer_send(stream, message, sizeof(message) - 1), 0);
}
