/* Files that come from another store. */
#include "common/store/import.h"

#include <inttypes.h>

#include "proto/file/snapshot.pb-c.h"
#include "tests/support/test.h"

#define ID "00000000000000ab"

static uint8_t process_id[16] = { 1 };

static struct store *own_store(void)
{
	struct store *store;

	assert_int(store_create(sandbox_store(), &store), 0);
	return store;
}

/* Returns where its second frame starts. */
static size_t make_snapshot(struct buffer *out, const char *node, const char *process_node)
{
	Pb__Snapshot snapshot = PB__SNAPSHOT__INIT;
	Pb__Process process = PB__PROCESS__INIT;
	struct file_header header;
	size_t second;

	snapshot.id = (char *)ID;
	snapshot.node = (char *)node;
	snapshot.process = process.id = (ProtobufCBinaryData){ sizeof(process_id), process_id };
	process.node = (char *)process_node;
	file_header_init(&header, FILE_SNAPSHOT);
	buffer_append(out, &header, sizeof(header));
	assert_int(frame_append(out, FRAME_SNAPSHOT, &snapshot.base, NULL, 0), 0);
	second = out->size;
	assert_int(frame_append(out, FRAME_PROCESS, &process.base, NULL, 0), 0);
	assert_int(frame_append(out, FRAME_END, NULL, NULL, 0), 0);
	return second;
}

static struct import *open_for(struct store *store, const char *node)
{
	struct import *import;

	assert_int(import_open(store, STORE_SNAPSHOTS, ID ".frs", node, &import), 0);
	return import;
}

/* Returns its name. */
static const char *bring(struct store *store, const char *node, const struct buffer *file)
{
	CLEANUP(import_freep) struct import *import = open_for(store, node);

	for (size_t at = (size_t)import->size; at < file->size; at++)
		assert_int(import_append(import, file->data + at, 1), 0);
	assert_int(import_commit(import), 0);
	cr_assert(import->sealed);
	return textf("%s", import->name);
}

TEST(import, resumes_after_a_cut_at_any_byte)
{
	CLEANUP(store_freep) struct store *store = own_store();
	CLEANUP(buffer_free) struct buffer file = { 0 };
	const char *path = textf("%s/snapshots/" ID ".frs", sandbox_store());
	size_t size;

	make_snapshot(&file, "a", "a");
	for (size_t cut = 0; cut <= file.size; cut++) {
		struct import *import = open_for(store, "a");

		assert_int(import_append(import, file.data, cut), 0);
		import_free(import);
		assert_int(snapshot_count(), 0);
		bring(store, "a", &file);
		cr_assert_arr_eq(file_read(path, &size), file.data, file.size);
		assert_int(size, file.size);
		assert_int(unlink(path), 0);
	}
}

TEST(import, refuses_damage_at_any_byte)
{
	CLEANUP(store_freep) struct store *store = own_store();
	CLEANUP(buffer_free) struct buffer file = { 0 };

	make_snapshot(&file, "a", "a");
	for (size_t at = 0; at < file.size; at++) {
		CLEANUP(import_freep) struct import *import = open_for(store, "a");

		file.data[at] ^= 1;
		assert_int(import_append(import, file.data + import->size,
					 file.size - (size_t)import->size),
			   -EBADMSG);
		file.data[at] ^= 1;
		cr_assert_leq((size_t)import->size, at);
	}
}

TEST(import, refuses_another_name_in_a_later_frame)
{
	CLEANUP(store_freep) struct store *store = own_store();
	CLEANUP(import_freep) struct import *import = open_for(store, "a");
	CLEANUP(buffer_free) struct buffer file = { 0 };
	size_t second = make_snapshot(&file, "a", "b");

	assert_int(import_append(import, file.data, file.size), -EPERM);
	assert_int(import->size, second);
}

TEST(import, two_nodes_with_one_id_are_each_stored_once)
{
	CLEANUP(store_freep) struct store *store = own_store();
	CLEANUP(buffer_free) struct buffer first = { 0 }, second = { 0 };

	make_snapshot(&first, "a", "a");
	make_snapshot(&second, "b", "b");
	for (int round = 0; round < 2; round++) {
		cr_assert_str_eq(bring(store, "a", &first), ID ".frs");
		cr_assert_str_eq(bring(store, "b", &second),
				 textf(ID "-%016" PRIx64 ".frs", hash_bytes(0, "b", 1)));
		assert_int(snapshot_count(), 2);
	}
}
