/*
 * A window or snapshot that comes from another store, piece by piece, as it is stored there.
 *
 * Its name here is printed anew from the numbers in its name there, so it is the same by whichever
 * way the file comes, and a peer's text never reaches a path. A snapshot whose id another node's
 * has taken becomes ID-NODEHASH.frs. The file is hidden as .part-NAME until a window has its first
 * frame, or a snapshot is published. A frame's last bytes are written only once it has passed its
 * checks, so no reader meets one that has not. The file is locked while it is open.
 */
#pragma once

#include "common/store/store.h"
#include "common/util/base.h"
#include "proto/file/frame.h"

#define IMPORT_NAME_SIZE 48
#define IMPORT_NODE_SIZE 256

struct import {
	struct store *store;
	enum store_folder folder;
	int fd;
	char name[IMPORT_NAME_SIZE]; /* in the folder; a snapshot's can change at its publication */
	char node[IMPORT_NODE_SIZE]; /* "" until it is known */
	off_t size;                  /* where the next piece goes */
	off_t whole;                 /* up to here it is frames that were checked */
	bool complete;               /* it has its FRAME_END */
	bool visible;                /* it has its name */
	bool sealed;         /* it is complete, visible and durable: nothing is left to do */
	const char *problem; /* words for the last -EBADMSG or -EPERM */

	char part[IMPORT_NAME_SIZE + sizeof(IMPORT_PART_PREFIX)];
	bool started;   /* it has its first frame */
	bool has_tail;  /* the file may have bytes past size */
	size_t awaited; /* the size of what starts at whole; 0 until its header is there */
};

/*
 * Opens what the store has of a file, which may be nothing, or all. Go on from import->size.
 *
 * name is the file's in the other store: -EINVAL if no store would have given it. node is the name
 * that every frame must bear. For a window it can be NULL, and is then that of the first frame.
 * -EWOULDBLOCK if someone else is writing the file; -EPERM if it is another node's window.
 */
int import_open(struct store *store, enum store_folder folder, const char *name, const char *node,
		struct import **import);
/* What has come stays for the next time. */
void import_free(struct import *import);
DEFINE_CLEANUP(struct import *, import_free)
/* The name that import_open() starts from, or -EINVAL. */
int import_name(enum store_folder folder, const char *name, char own[IMPORT_NAME_SIZE]);

/*
 * Adds the bytes at import->size, which need not be whole frames. A failure keeps the frames before
 * it, and moves import->size back to their end. -EBADMSG at damage; -EPERM at another node's name;
 * -EPROTONOSUPPORT for a newer format; -ENODATA at the zeros in which a loss of power can leave a
 * window, which are its end and no damage.
 */
int import_append(struct import *import, const void *data, size_t size);
/*
 * Between frames, fills the place of size bytes that are damaged in the other store, so that
 * offsets stay the same and readers tell of the damage.
 */
int import_append_damage(struct import *import, uint64_t size);
/* Words for an error of import_append(). */
const char *import_strerror(const struct import *import, int error);

/* Makes what has come durable, and publishes the file if it is complete. It blocks. */
int import_commit(struct import *import);
/*
 * For those who cannot block: sync import->fd; if the file was complete before that, call this;
 * then sync the folder.
 */
int import_seal(struct import *import);
/* Gives up all past offset, the end of a frame, as is needed after a failed sync. */
int import_cut(struct import *import, off_t offset);
