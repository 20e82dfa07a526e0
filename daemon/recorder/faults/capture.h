/*
 * What is known of a process beyond its records, at a death or at one moment of its life: threads'
 * registers and stacks, the memory map, the fault and the sender. The hooks, the client's fault
 * handler and ptrace each add what they have. A zeroed capture is empty.
 */
#pragma once

#include "common/util/arena.h"
#include "common/util/map.h"
#include "proto/file/snapshot.pb-c.h"

struct capture {
	struct arena arena; /* owns all that the rest points to */
	Pb__ThreadState **threads;
	size_t n_threads;
	struct map by_tid;
	Pb__Mapping **mappings;
	size_t n_mappings;
	bool mappings_are_current;
	Pb__Fault *fault;
	Pb__Sender *sender;
	char **notes;
	size_t n_notes;
	int64_t time; /* of the fault or the kill, if that is known; else 0 */
	bool out_of_memory;
	bool is_restricted; /* the process was closed to its user at the time */
};

void capture_free(struct capture *capture);

/* These copy what they are given. A thread that is there already is replaced. */
int capture_add_thread(struct capture *capture, const Pb__ThreadState *thread);
int capture_add_mapping(struct capture *capture, const Pb__Mapping *mapping);
int capture_set_fault(struct capture *capture, const Pb__Fault *fault);
int capture_set_sender(struct capture *capture, const Pb__Sender *sender);
/* A sentence for the report, on what is missing and why. */
int capture_note(struct capture *capture, const char *sentence);

/* Replaces the mappings by those in the text of a /proc/PID/maps. */
int capture_parse_maps(struct capture *capture, const char *text, size_t size);

/* Fills a Fault from a siginfo's fields and the x86 page-fault error code, or 0. */
void fault_describe(Pb__Fault *fault, unsigned signal, int code, uint64_t address,
		    uint64_t error_code);

/* The message points into the capture. */
void capture_describe(const struct capture *capture, Pb__Capture *message);
