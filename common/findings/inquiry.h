/*
 * Works out findings and the signature from a snapshot whose stacks and symbols are resolved.
 *
 * A finding states only what the evidence proves, and a wrong cause is worse than none: each rule
 * gives up at the first thing that does not fit.
 */
#pragma once

#include "common/store/reader.h"
#include "common/util/arena.h"

/* The values, of which one is the pointer that the faulting instruction added an offset to. */
struct operand {
	uint64_t bases[2];
	size_t n_bases; /* 0 if they are not known */
};

struct inquiry {
	struct arena *arena;        /* gets all that is added */
	struct reader *reader;      /* of the snapshot; any of its chunks may be read */
	Pb__Report *report;         /* without findings; its symbols are sorted */
	const Pb__Capture *capture; /* never NULL */
	struct operand operand;
	/* The C++ type that a mangled name such as "St9exception" stands for, or the name itself.
	 */
	const char *(*demangle_type)(struct arena *arena, const char *mangled);
};

/* Adds the findings to the report. *signature lies in the arena. */
int inquiry_conclude(const struct inquiry *inquiry, char **signature);
/* The signature of a snapshot that could not be resolved; NULL if there is no memory. */
char *inquiry_bare_signature(struct arena *arena, const Pb__Snapshot *snapshot);
