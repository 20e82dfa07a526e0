#include "libclient/writer/symbol.h"

#include <string.h>
#include <sys/auxv.h>

#define VERSION_HIDDEN 0x8000

struct symbol_tables {
	const ElfW(Sym) * symbols;
	const char *names;
	const uint16_t *versions;
};

const ElfW(Dyn) * dynamic_entry(const struct link_map *object, ElfW(Sxword) tag)
{
	for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry;
	return NULL;
}

/* The loader relocates an address in place, unless the section is read-only, as in the vDSO. */
static bool is_relocated(const struct link_map *object, uintptr_t address)
{
	uintptr_t distance = address - (uintptr_t)object->l_ld;

	/* Signed, since a vDSO can be linked at the top of memory. */
	if ((intptr_t)object->l_addr >= 0)
		return (intptr_t)address >= (intptr_t)object->l_addr;
	/* It lies below where it was linked, and its tables are near its dynamic section. */
	return __builtin_labs((intptr_t)distance) <
	       __builtin_labs((intptr_t)(distance + object->l_addr));
}

const void *dynamic_address(const struct link_map *object, ElfW(Sxword) tag)
{
	const ElfW(Dyn) *entry = dynamic_entry(object, tag);

	if (!entry)
		return NULL;
	return (const void *)(entry->d_un.d_ptr +
			      (is_relocated(object, entry->d_un.d_ptr) ? 0 : object->l_addr));
}

static bool defines(const struct symbol_tables *tables, uint32_t index, const char *name)
{
	const ElfW(Sym) *symbol = &tables->symbols[index];
	const char *own = tables->names + symbol->st_name;

	if (symbol->st_shndx == SHN_UNDEF ||
	    (tables->versions && (tables->versions[index] & VERSION_HIDDEN)))
		return false;
	/* Not strcmp(): a sanitizer that intercepts it may be calling us to start itself. */
	for (; *name && *name == *own; name++)
		own++;
	return *name == *own;
}

static uint32_t search_gnu(const uint32_t *table, const struct symbol_tables *tables,
			   const char *name)
{
	const uint32_t *buckets = table + 4 + (size_t)table[2] * (sizeof(ElfW(Addr)) / 4);
	const uint32_t *hashes = buckets + table[0];
	uint32_t hash = 5381;

	for (const char *at = name; *at; at++)
		hash = hash * 33 + (uint8_t)*at;
	for (uint32_t index = table[0] ? buckets[hash % table[0]] : 0; index; index++) {
		if ((hashes[index - table[1]] | 1) == (hash | 1) && defines(tables, index, name))
			return index;
		if (hashes[index - table[1]] & 1)
			break;
	}
	return 0;
}

/* Objects with only the old kind of hash table are rare, so they are simply read through. */
static uint32_t search_all(const uint32_t *table, const struct symbol_tables *tables,
			   const char *name)
{
	for (uint32_t index = 1; table && index < table[1]; index++)
		if (defines(tables, index, name))
			return index;
	return 0;
}

void *symbol_in(const struct link_map *object, const char *name)
{
	const uint32_t *gnu = dynamic_address(object, DT_GNU_HASH);
	struct symbol_tables tables = {
		.symbols = dynamic_address(object, DT_SYMTAB),
		.names = dynamic_address(object, DT_STRTAB),
		.versions = dynamic_address(object, DT_VERSYM),
	};
	uint32_t index;
	void *address;

	if (!tables.symbols || !tables.names)
		return NULL;
	index = gnu ? search_gnu(gnu, &tables, name)
		    : search_all(dynamic_address(object, DT_HASH), &tables, name);
	if (index == 0)
		return NULL;
	address = (void *)(object->l_addr + tables.symbols[index].st_value);
	if (ELF64_ST_TYPE(tables.symbols[index].st_info) == STT_GNU_IFUNC)
		return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
	return address;
}

bool symbol_is_imported(const struct link_map *object, const char *name)
{
	const char *names = dynamic_address(object, DT_STRTAB);
	const ElfW(Dyn) *size = dynamic_entry(object, DT_STRSZ);

	return names && size && memmem(names, size->d_un.d_val, name, strlen(name) + 1) &&
	       !symbol_in(object, name);
}
