/*
 * Writes a window or a snapshot from a script, for histories that are hard to get from a real run.
 * There is one process, with sites "span" and "step" that both have the format "n=%ld". A script is
 * a run of its one thread, a character a record: '(' begins a span, ')' ends one, '.' is a step.
 * The record with sequence number n has the value n, and the time SCRIPT_TS(n).
 */
#pragma once

#include "proto/file/frame.h"

#define SCRIPT_TS(seq) (1000 + 10 * (int64_t)(seq))
#define SCRIPT_PID 42
#define SCRIPT_SNAPSHOT "0123456789abcdef"
#define SCRIPT_DEPTH_MAX 8

/* The thread. It starts zeroed, and goes on from file to file. */
struct script {
	struct buffer file;
	size_t preamble; /* where its chunks start */
	uint64_t seq;
	uint32_t depth;
	uint64_t open[SCRIPT_DEPTH_MAX]; /* the records that began its open spans */
};

/* Starts a file, up to its tables. */
void script_start(struct script *script, enum file_kind kind);
/* Adds a chunk with these records. */
void script_run(struct script *script, const char *records);
/* Adds a chunk that counts them as lost. */
void script_lose(struct script *script, const char *records);
/* Lets them happen without a trace. */
void script_skip(struct script *script, const char *records);
/* Adds a report of the thread as it is now. */
void script_report(struct script *script);
/* Adds FRAME_END, and writes the file. Returns its path, which is name within the sandbox. */
const char *script_save(struct script *script, const char *name);
