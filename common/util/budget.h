/*
 * Limits what a reader keeps in memory. A few bytes of a file can stand for a long text, or for
 * many records.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

#define BUDGET_BYTES (UINT64_C(1) << 30)
#define BUDGET_EXCEEDED "would take more than 1 GiB of memory"

/* A zeroed budget is unspent. */
struct budget {
	uint64_t spent;
};

/* For memory that is taken already. It counts even if the result is -E2BIG. */
static inline int budget_spend(struct budget *budget, uint64_t bytes)
{
	budget->spent += bytes;
	return budget->spent > BUDGET_BYTES ? -E2BIG : 0;
}

/* For memory that is only needed for a moment. */
static inline bool budget_allows(const struct budget *budget, uint64_t bytes)
{
	return budget->spent + bytes <= BUDGET_BYTES;
}

static inline void budget_refund(struct budget *budget, uint64_t bytes)
{
	budget->spent -= bytes;
}
