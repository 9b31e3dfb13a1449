/* Signals that a handler leaves for the router. It may have stopped the runtime anywhere, so it
 * can take no lock: it claims a free letter by CAS and pushes it on a stack. */
#include "os/memory.h"
#include "signal/signal.h"

enum {
    LETTERS_IN_RACK = 200
};

struct letter {
    struct letter *next;
    _Atomic bool in_use;
    int32_t tid;
    siginfo_t info;
};

struct rack {
    struct rack *next;
    struct letter letters[LETTERS_IN_RACK];
};

static RUN_STATE struct {
    _Atomic(struct letter *) newest;
    _Atomic(struct rack *) added; /* for bursts; none is ever removed */
    struct rack first;
} mailbox;

static struct letter *claim_in(struct rack *rack)
{
    for (struct letter *letter = rack->letters; letter < rack->letters + LETTERS_IN_RACK; letter++)
        if (!load_relaxed(&letter->in_use) && !atomic_exchange(&letter->in_use, true))
            return letter;
    return nullptr;
}

static struct letter *claim_letter(void)
{
    struct letter *letter = claim_in(&mailbox.first);
    struct rack *rack;
    for (rack = mailbox.added; rack && !letter; rack = rack->next)
        letter = claim_in(rack);
    if (letter || !(rack = os_map(sizeof *rack)))
        return letter;
    letter = claim_in(rack);
    while (!atomic_compare_exchange_weak(&mailbox.added, &rack->next, rack))
        continue;
    return letter;
}

void mailbox_post(int32_t tid, const siginfo_t *info)
{
    struct letter *letter = claim_letter();
    if (letter) {
        letter->tid = tid;
        letter->info = *info;
        while (!atomic_compare_exchange_weak(&mailbox.newest, &letter->next, letter))
            continue;
    }
    sysmon_report_signals();
}

void mailbox_open(struct m *m, void (*take)(struct m *m, int32_t tid, const siginfo_t *info))
{
    struct letter *oldest = nullptr, *next;
    for (struct letter *letter = atomic_exchange(&mailbox.newest, nullptr); letter; letter = next) {
        next = letter->next;
        letter->next = oldest;
        oldest = letter;
    }
    for (; oldest; oldest = next) {
        next = oldest->next;
        take(m, oldest->tid, &oldest->info);
        store_release(&oldest->in_use, false);
    }
}
