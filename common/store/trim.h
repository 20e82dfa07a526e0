/*
 * Keeps a store within its limits. Windows past the age go first; then, while it is too large, the
 * oldest window of the consumer with the most bytes of windows. Snapshots go last, by the same
 * rule, though a series' first after its later ones, and never the newest of the store; but they
 * make way for windows while they take over half of it. Files that are held locked stay. Writers
 * that share a store trim one at a time.
 */
#pragma once

#include "common/store/store.h"

/*
 * max_age is in nanoseconds since a window's last write. A file that cannot be removed gives its
 * error, but only after the rest is trimmed.
 */
int store_trim(struct store *store, uint64_t max_size, int64_t max_age);
