/*
 * The plan of plain/plugins/saboteur.c, in the file that SABOTAGE names. The test and all its
 * victims map it, so the count goes on through an exec and a restart. A round has one fault at
 * most.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SABOTAGE_FRAMES 32
#define SABOTAGE_STACKS 65536
#define SABOTAGE_FILES 64

enum fault {
	FAULT_ALLOCATION, /* ENOMEM */
	FAULT_WRITE,      /* ENOSPC, with half of the bytes written */
	FAULT_SYNC,       /* EIO */
	FAULT_RENAME,     /* EIO */
	FAULT_KILL,       /* before a write, a sync, a rename or a removal, or within a write */
	FAULT_LIE,        /* a write of zeros that reports success, which nothing can survive */
};

struct sabotage_round {
	uint64_t nth;     /* the call that fails, from 1 */
	bool is_by_stack; /* or the first from there on whose innermost frames are new */
	uint64_t calls;
	bool has_struck;
	/* The fault's stack, as offsets in the program. The frames of libraries are left out. */
	char program[32];
	uint32_t frames[SABOTAGE_FRAMES];
	struct synced_file {
		uint64_t inode;
		int64_t size;
	} synced[SABOTAGE_FILES];
	uint64_t unsynced_folder; /* the inode of one whose last sync failed, or 0 */
};

struct sabotage {
	enum fault fault;
	bool drops_pages; /* a sync that fails zeroes what the file has gained since the last */
	struct sabotage_round round;
	uint64_t stacks[SABOTAGE_STACKS]; /* a set of the hashes of those that have had a fault */
};
