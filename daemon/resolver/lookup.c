#include "daemon/resolver/lookup.h"

#include <string.h>
#include <sys/socket.h>

#include "common/analysis/namebook.h"
#include "common/util/base.h"
#include "daemon/resolver/confine.h"
#include "daemon/resolver/debug_file.h"
#include "daemon/resolver/namer.h"
#include "daemon/resolver/need.h"
#include "proto/file/names.pb-c.h"
#include "proto/file/unpack.h"

static struct module *open_module(const Pb__NameQuestion *question)
{
	struct module *module = NEW(struct module);

	module->path = TEXT("%s", question->path);
	if (strncmp(module->path, "linux-vdso", strlen("linux-vdso")) == 0)
		module->binary = binary_open_vdso();
	else if (*module->path == '/')
		module->binary = binary_open(module->path);
	if (!binary_has_id(module->binary, question->build_id)) {
		binary_close(TAKE(module->binary));
		return module;
	}
	module->build_id = module->binary->build_id;
	module->start = module->binary->start;
	module->end = module->binary->end;
	return module;
}

static const Pb__Symbol *answer(struct namer *namer, const Pb__NameQuestion *question)
{
	uint64_t key = hash_bytes(hash_bytes(0, question->path, strlen(question->path)),
				  question->build_id.data, question->build_id.len);
	struct module *module = map_get(&namer->space->by_id, key);

	if (!module) {
		module = open_module(question);
		need_success(map_put(&namer->space->by_id, key, module));
	}
	return namer_describe(namer, module, question->offset, true);
}

int lookup_serve(int fd)
{
	static uint8_t packet[NAMEBOOK_PACKET_MAX];
	static struct space space;
	struct namer namer = { &space, cache_open(-1) };
	int error = confine(geteuid());
	ssize_t size;

	if (error < 0)
		return error;
	debug_file_configure("/usr/lib/debug", "");
	while ((size = recv(fd, packet, sizeof(packet), 0)) > 0) {
		Pb__NameQuestion *question = message_unpack_or_null(&pb__name_question__descriptor,
								    packet, (size_t)size);
		Pb__Symbol symbol;

		if (!question)
			return -EBADMSG;
		symbol = *answer(&namer, question);
		pb__name_question__free_unpacked(question, NULL);
		while (pb__symbol__get_packed_size(&symbol) > sizeof(packet))
			symbol.n_frames--;
		if (send(fd, packet, pb__symbol__pack(&symbol, packet), MSG_NOSIGNAL) < 0)
			return last_error();
	}
	return size < 0 ? last_error() : 0;
}
