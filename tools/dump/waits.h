/* Which G waits for which: for the holder of a lock, or for the thread that it joins. */
#pragma once

#include "snapshot.h"

struct wait_link {
    const struct g_record *awaited; /* or nullptr */
    bool starts_cycle;              /* true of one G in each cycle */
};

/* A link for each record of the snapshot, in the same order. The caller frees them. */
struct wait_link *waits_link(const struct snapshot *snapshot);
