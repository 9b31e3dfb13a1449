#include "waits.h"

#include "../common/cli.h"

#include <stdlib.h>

struct entry {
    uintptr_t key;
    const struct g_record *record;
};

static int compare_keys(const void *a, const void *b)
{
    uintptr_t first = ((const struct entry *)a)->key, second = ((const struct entry *)b)->key;
    return (first > second) - (first < second);
}

static uintptr_t tid_of(const struct g_record *record)
{
    return (uintptr_t)record->g.tid;
}

static uintptr_t holder_awaited(const struct g_record *record)
{
    return (uintptr_t)record->holder_tid;
}

static uintptr_t exit_word_of(const struct g_record *record)
{
    return (uintptr_t)record->g.clear_tid;
}

static uintptr_t word_awaited(const struct g_record *record)
{
    const struct g *g = &record->g;
    return g->status == G_WAITING && g->wait_reason == WAIT_FUTEX ? g->wait_object : 0;
}

/* Links each G that wants a key to the G that has it. */
static void link_by(const struct snapshot *snapshot, struct wait_link *links,
                    uintptr_t (*wants)(const struct g_record *),
                    uintptr_t (*has)(const struct g_record *))
{
    struct entry *entries = allocated(calloc(snapshot->count, sizeof *entries));
    for (size_t i = 0; i < snapshot->count; i++)
        entries[i] = (struct entry){has(&snapshot->records[i]), &snapshot->records[i]};
    qsort(entries, snapshot->count, sizeof *entries, compare_keys);
    for (size_t i = 0; i < snapshot->count; i++) {
        struct entry wanted = {.key = wants(&snapshot->records[i])};
        const struct entry *found =
            bsearch(&wanted, entries, snapshot->count, sizeof *entries, compare_keys);
        if (wanted.key && found)
            links[i].awaited = found->record;
    }
    free(entries);
}

/* A G waits for at most one other, so a walk that meets its own trail has found a cycle. */
static void mark_cycles(const struct snapshot *snapshot, struct wait_link *links)
{
    size_t *trail = allocated(calloc(snapshot->count, sizeof *trail));
    for (size_t walk = 1; walk <= snapshot->count; walk++) {
        size_t at = walk - 1;
        for (; !trail[at] && links[at].awaited; at = links[at].awaited - snapshot->records)
            trail[at] = walk;
        links[at].starts_cycle |= trail[at] == walk;
    }
    free(trail);
}

struct wait_link *waits_link(const struct snapshot *snapshot)
{
    struct wait_link *links = allocated(calloc(snapshot->count, sizeof *links));
    link_by(snapshot, links, holder_awaited, tid_of);
    link_by(snapshot, links, word_awaited, exit_word_of);
    mark_cycles(snapshot, links);
    return links;
}
