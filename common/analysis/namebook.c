#include "common/analysis/namebook.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/analysis/symbols.h"
#include "common/util/base.h"
#include "common/util/path.h"
#include "proto/file/names.pb-c.h"
#include "proto/file/unpack.h"

#define PATIENCE_MS 30000

static void stop_resolver(struct namebook *book)
{
	if (!book->resolver)
		return;
	close(book->socket);
	kill(book->resolver, SIGKILL);
	waitpid(book->resolver, NULL, 0);
	book->resolver = 0;
}

void namebook_free(struct namebook *book)
{
	stop_resolver(book);
	map_free(&book->by_text);
	map_free(&book->by_place);
	map_free(&book->sources);
	arena_free(&book->arena);
}

static int start_resolver(struct namebook *book)
{
	AUTO_FREE char *path = path_beside_program(BIN_TO_RESOLVER);
	char *words[] = { path, (char *)"--names", NULL }, *environment[] = { NULL };
	posix_spawn_file_actions_t actions;
	int ends[2], error;
	pid_t pid;

	if (!path || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return last_error();
	posix_spawn_file_actions_init(&actions);
	error = posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
	if (error == 0)
		error = posix_spawn(&pid, path, &actions, NULL, words, environment);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (error) {
		close(ends[0]);
		return -error;
	}
	book->resolver = pid;
	book->socket = ends[0];
	return 0;
}

static int exchange(struct namebook *book, const Pb__NameQuestion *question, Pb__Symbol **symbol)
{
	struct pollfd answer = { .fd = book->socket, .events = POLLIN };
	uint8_t packet[NAMEBOOK_PACKET_MAX];
	ssize_t size;

	if (send(book->socket, packet, pb__name_question__pack(question, packet), MSG_NOSIGNAL) < 0)
		return last_error();
	if (poll(&answer, 1, PATIENCE_MS) == 0)
		return -ETIMEDOUT;
	size = recv(book->socket, packet, sizeof(packet), MSG_DONTWAIT);
	if (size <= 0)
		return size < 0 ? last_error() : -ECONNRESET;
	*symbol = message_unpack_or_null(&pb__symbol__descriptor, packet, (size_t)size);
	return *symbol ? 0 : -EBADMSG;
}

/* NULL if there is no answer. */
static Pb__Symbol *ask(struct namebook *book, const Pb__Module *module, uint64_t offset)
{
	Pb__NameQuestion question = PB__NAME_QUESTION__INIT;
	Pb__Symbol *symbol = NULL;

	question.path = module->path;
	question.build_id = module->build_id;
	question.offset = offset;
	if (book->error || !module->build_id.len ||
	    pb__name_question__get_packed_size(&question) > NAMEBOOK_PACKET_MAX)
		return NULL;
	if (!book->resolver)
		book->error = start_resolver(book);
	if (book->error == 0 && (book->error = exchange(book, &question, &symbol)) < 0)
		stop_resolver(book);
	return symbol;
}

const struct function_name *namebook_intern(struct namebook *book, const char *text, bool is_known)
{
	size_t size = strlen(text) + 1;
	uint64_t key = hash_bytes(is_known, text, size);
	struct function_name *name;

	for (; (name = map_get(&book->by_text, key)); key++)
		if (name->is_known == is_known && strcmp(name->text, text) == 0)
			return name;
	name = arena_allocate(&book->arena, sizeof(*name) + size);
	if (!name || map_put(&book->by_text, key, name) < 0)
		return NULL;
	name->is_known = is_known;
	memcpy(name->text, text, size);
	return name;
}

static const char *function_of(const Pb__Symbol *symbol)
{
	return symbol ? place_of_frame(frames_pick_own(symbol->frames, symbol->n_frames)).function
		      : NULL;
}

static const struct function_name *look_up(struct namebook *book, const Pb__Module *module,
					   uint64_t offset)
{
	Pb__Symbol *symbol = ask(book, module, offset);
	const char *function = function_of(symbol);
	const struct function_name *name;
	char place[NAME_MAX + 32];

	snprintf(place, sizeof(place), "%.*s+0x%" PRIx64, NAME_MAX, basename(module->path), offset);
	name = namebook_intern(book, function ? function : place, function != NULL);
	if (symbol)
		pb__symbol__free_unpacked(symbol, NULL);
	return name;
}

static uint64_t key_of(const Pb__Module *module, uint64_t offset)
{
	uint64_t key = hash_bytes(hash_bytes(0, &offset, sizeof(offset)), module->path,
				  strlen(module->path));

	return hash_bytes(key, module->build_id.data, module->build_id.len);
}

const struct function_name *namebook_caller(struct namebook *book, const Pb__Report *report,
					    const struct known_process *process, uint64_t address,
					    int64_t ts)
{
	const char *reported = function_of(symbol_at(report, process, address, ts));
	const Pb__Module *module = module_at(process, address, ts);
	const struct function_name *name;
	uint64_t offset, key;
	char bare[32];

	if (reported)
		return namebook_intern(book, reported, true);
	if (!module) {
		snprintf(bare, sizeof(bare), "0x%" PRIx64, address);
		return namebook_intern(book, bare, false);
	}
	offset = address - module->bias;
	key = key_of(module, offset);
	if ((name = map_get(&book->by_place, key)))
		return name;
	name = look_up(book, module, offset);
	return name && map_put(&book->by_place, key, (void *)name) == 0 ? name : NULL;
}

static const char *keep(struct namebook *book, const char *text)
{
	const struct function_name *name = text ? namebook_intern(book, text, true) : NULL;

	return name ? name->text : NULL;
}

/* A place with only a function, a file and a line. NULL without memory. */
static const struct place *source_of(struct namebook *book, const Pb__Module *module,
				     uint64_t offset)
{
	uint64_t key = key_of(module, offset);
	struct place *source = map_get(&book->sources, key), found;
	Pb__Symbol *symbol;

	if (source)
		return source;
	source = arena_allocate(&book->arena, sizeof(*source));
	if (!source || map_put(&book->sources, key, source) < 0)
		return NULL;
	if (!(symbol = ask(book, module, offset)))
		return source;
	found = place_of_frame(frames_pick_own(symbol->frames, symbol->n_frames));
	source->function = keep(book, found.function);
	source->file = keep(book, found.file);
	source->line = found.line;
	pb__symbol__free_unpacked(symbol, NULL);
	return source;
}

struct place namebook_place(struct namebook *book, const Pb__Report *report,
			    const struct known_process *process, uint64_t address, int64_t ts)
{
	struct place place = place_of_caller(report, process, address, ts);
	const Pb__Module *module = place.function ? NULL : module_at(process, address, ts);
	const struct place *source = module ? source_of(book, module, place.offset) : NULL;

	if (source) {
		place.function = source->function;
		place.file = source->file;
		place.line = source->line;
	}
	return place;
}
