#include "patterns.h"

#include <stdatomic.h>

#define LAST_TOKEN (UINT64_MAX - 1) // the most that an eventfd holds

static const struct mailbox_type *mailbox_type;
static void **mailboxes;

// The token counts its hand-overs, so each thread knows what it must receive.
static void pass_tokens(struct worker *self)
{
    void *inbox = mailboxes[self->index];
    void *outbox = mailboxes[(self->index + 1) % self->team_size];
    for (uint64_t expected = self->index + 1;; expected += self->team_size) {
        uint64_t token = mailbox_type->receive(inbox);
        if (token == LAST_TOKEN || !team_running())
            break;
        CHECK(token == expected);
        count_operation(self);
        mailbox_type->send(outbox, token + 1);
    }
    mailbox_type->send(outbox, LAST_TOKEN);
}

void run_ring(int threads, const struct mailbox_type *type)
{
    mailbox_type = type;
    mailboxes = allocate(threads, sizeof *mailboxes);
    for (int i = 0; i < threads; i++)
        mailboxes[i] = type->open();
    type->send(mailboxes[0], 1);
    print_figure("time", team_run(threads, 0, pass_tokens).time, "ns per hand-over");
}

static meeting *meet_others;
static _Atomic uint64_t last_round = UINT64_MAX;
static struct [[gnu::aligned(CACHE_LINE)]] attendance {
    _Atomic uint64_t round;
} *attendance;

static void attend_meetings(struct worker *self)
{
    struct attendance *neighbour = &attendance[(self->index + 1) % self->team_size];
    for (uint64_t round = 1; round <= last_round; round++) {
        // One worker decides for all, and the meeting publishes its decision.
        if (self->index == 0 && !team_running())
            last_round = round;
        atomic_store_explicit(&attendance[self->index].round, round, memory_order_relaxed);
        meet_others(self, round);
        uint64_t seen = neighbour->round;
        CHECK(seen == round || seen == round + 1);
        count_operation(self);
    }
}

void run_meetings(team_launcher *launch, int threads, meeting *meet)
{
    meet_others = meet;
    attendance = allocate(threads, sizeof *attendance);
    struct team_result result = launch ? team_run_on(launch, threads, 0, attend_meetings)
                                       : team_run(threads, 0, attend_meetings);
    CHECK(result.operations == last_round * threads);
    print_figure("time", result.time, "ns per arrival");
}
