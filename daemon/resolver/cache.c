#include "daemon/resolver/cache.h"

#include <string.h>
#include <sys/stat.h>

#include "common/util/map.h"
#include "common/util/os.h"
#include "proto/file/unpack.h"

#define CACHE_VERSION 1 /* changes with the way that names are made */
#define SLOT_SIZE 1024

struct key {
	uint64_t address;
	uint16_t version, id_size;
	uint8_t id[36];
};

struct slot {
	uint64_t checksum; /* of the rest */
	struct key key;
	uint64_t size;
	uint8_t symbol[SLOT_SIZE - 2 * sizeof(uint64_t) - sizeof(struct key)];
};

struct cache cache_open(int fd)
{
	struct stat status;

	return (struct cache){ fd,
			       fstat(fd, &status) < 0 ? 0 : (uint64_t)status.st_size / SLOT_SIZE };
}

/* The offset of the key's slot, or -1 if it can have none. */
static off_t locate(const struct cache *cache, ProtobufCBinaryData build_id, uint64_t address,
		    struct key *key)
{
	if (!cache->slots || !build_id.len || build_id.len > sizeof(key->id))
		return -1;
	*key = (struct key){ address, CACHE_VERSION, (uint16_t)build_id.len, { 0 } };
	memcpy(key->id, build_id.data, build_id.len);
	return (off_t)((hash_bytes(0, key, sizeof(*key)) >> 16) % cache->slots * SLOT_SIZE);
}

static uint64_t checksum(const struct slot *slot)
{
	return hash_bytes(0, (const char *)slot + sizeof(slot->checksum),
			  sizeof(*slot) - sizeof(slot->checksum));
}

Pb__Symbol *cache_get(const struct cache *cache, ProtobufCBinaryData build_id, uint64_t address)
{
	struct slot slot;
	struct key key;
	off_t offset = locate(cache, build_id, address, &key);

	if (offset < 0 || read_at(cache->fd, &slot, sizeof(slot), offset) != sizeof(slot) ||
	    memcmp(&slot.key, &key, sizeof(key)) != 0 || slot.checksum != checksum(&slot) ||
	    slot.size > sizeof(slot.symbol))
		return NULL;
	return message_unpack_or_null(&pb__symbol__descriptor, slot.symbol, slot.size);
}

void cache_put(const struct cache *cache, ProtobufCBinaryData build_id, uint64_t address,
	       const Pb__Symbol *symbol)
{
	struct slot slot = { .size = pb__symbol__get_packed_size(symbol) };
	off_t offset = locate(cache, build_id, address, &slot.key);

	if (offset < 0 || slot.size > sizeof(slot.symbol))
		return;
	pb__symbol__pack(symbol, slot.symbol);
	slot.checksum = checksum(&slot);
	write_at(cache->fd, &slot, sizeof(slot), offset);
}
