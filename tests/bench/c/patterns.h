// Two patterns of waiting, each run over many primitives.
#ifndef BENCH_PATTERNS_H
#define BENCH_PATTERNS_H

#include "team.h"

#ifdef __cplusplus
extern "C" {
#endif

// Carries one token, never 0, to the one thread that receives from it.
struct mailbox_type {
    void *(*open)(void);
    void (*send)(void *mailbox, uint64_t token);
    uint64_t (*receive)(void *mailbox);
};

// Passes a token around a ring of threads, and prints the time per hand-over.
void run_ring(int threads, const struct mailbox_type *type);

#define RING_WORKLOAD(name, open, send, receive)                       \
    static void name(int threads, long)                                \
    {                                                                  \
        static const struct mailbox_type type = {open, send, receive}; \
        run_ring(threads, &type);                                      \
    }

// Returns when every worker has called it for this round.
typedef void meeting(const struct worker *self, uint64_t round);

// Has the threads meet again and again, and prints the time per arrival. Without a launcher they
// are plain pthreads.
void run_meetings(team_launcher *launch, int threads, meeting *meet);

#ifdef __cplusplus
}
#endif

#endif
