#include "report.h"

#include "../common/cli.h"
#include "../compare/text.h"
#include "modules.h"
#include "os/clock.h"
#include "waits.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

struct report {
    const struct snapshot *snapshot;
    struct wait_link *links;
    size_t listed;
};

/* Gs with equal stacks, as a stretch of a sorted array. */
struct group {
    const struct g_record **members;
    size_t count;
};

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static const struct g_record *awaited_by(const struct report *report, const struct g_record *record)
{
    return report->links[record - report->snapshot->records].awaited;
}

/* ---- One G ---- */

static void print_name(const struct g *g)
{
    char name[G_NAME_BYTES + 1] = "";
    char *printable = text_printable(memcpy(name, g->name, G_NAME_BYTES));
    printf("G%u \"%s\"", g->index, printable);
    free(printable);
}

static void print_span(const char *preposition, double seconds)
{
    printf(" %s %s", preposition, label_seconds(seconds, seconds).text);
}

static void print_wait(const struct report *report, const struct g_record *record)
{
    const struct g *g = &record->g;
    const struct g_record *awaited = awaited_by(report, record);
    if (awaited && g->wait_reason == WAIT_FUTEX) {
        printf("join of ");
        print_name(&awaited->g);
        return;
    }
    printf("%s", wait_reason_name(g->wait_reason));
    switch (g->wait_reason) {
    case WAIT_READ:
    case WAIT_WRITE:
    case WAIT_POLL:
        if ((int)g->wait_object >= 0)
            printf(" of fd %d", (int)g->wait_object);
        break;
    case WAIT_SLEEP:
    case WAIT_SIGNAL:
    case WAIT_SYSCALL:
        break;
    default:
        printf(" ");
        modules_print_data(stdout, g->wait_object);
    }
    if (awaited) {
        printf(" held by ");
        print_name(&awaited->g);
    } else if (record->holder_tid) {
        printf(" held by tid %d, which is no live thread of this process", record->holder_tid);
    }
}

static void print_g(const struct report *report, const struct g_record *record)
{
    const struct snapshot *snapshot = report->snapshot;
    const struct g *g = &record->g;
    print_name(g);
    printf(" tid=%d %s%s", g->tid, g->pinned_m ? "pinned " : "", g_status_name(g->status));
    if (record->m_id >= 0 && (g->status == G_RUNNING || g->status == G_SYSCALL))
        printf(" on M%d", record->m_id);
    /* A G that was woken keeps the time at which it parked, so only these two are known. */
    if (g->status == G_WAITING || g->status == G_SYSCALL)
        print_span("for", (double)os_elapsed(g->stopped_at, snapshot->cycles) *
                              snapshot->seconds_per_cycle);
    if (g->status == G_WAITING) {
        printf(": ");
        print_wait(report, record);
        if (g->timer.owner)
            print_span("ending in", (double)os_elapsed(snapshot->time, g->timer.deadline) / SECOND);
    }
    printf("\n");
}

/* ---- Groups ---- */

static int compare_stacks(const struct g_record *a, const struct g_record *b)
{
    const struct backtrace *first = &a->backtrace, *second = &b->backtrace;
    if (first->depth != second->depth || !first->depth)
        return (int)first->depth - (int)second->depth;
    return memcmp(first->pcs, second->pcs, first->depth * sizeof *first->pcs);
}

static int by_stack_then_index(const void *a, const void *b)
{
    const struct g_record *const *first = a, *const *second = b;
    int order = compare_stacks(*first, *second);
    return order ? order : (int)(*first - *second);
}

static int by_first_index(const void *a, const void *b)
{
    return (int)(*((const struct group *)a)->members - *((const struct group *)b)->members);
}

static void print_backtrace(const struct backtrace *trace)
{
    size_t shown = 0;
    for (size_t i = 0; i < trace->depth; i++) {
        if (modules_is_internal(trace->pcs[i]))
            continue;
        printf("    #%-2zu ", shown++);
        if (trace->pcs[i] == SIGNAL_FRAME)
            printf("<signal handler called>");
        else
            modules_print_code(stdout, trace->pcs[i]);
        printf("\n");
    }
    if (trace->truncated)
        printf("    (deeper frames are left out)\n");
    else if (!shown)
        printf("    (no frames: it has not started yet, or its stack cannot be unwound)\n");
}

static void print_group(const struct report *report, const struct group *group)
{
    printf("\n");
    if (group->count > 1)
        printf("%zu Gs with this stack:\n", group->count);
    for (size_t i = 0; i < group->count && i < report->listed; i++)
        print_g(report, group->members[i]);
    if (group->count > report->listed)
        printf("and %zu more (--all lists them)\n", group->count - report->listed);
    print_backtrace(&group->members[0]->backtrace);
}

static void print_groups(const struct report *report)
{
    size_t count = report->snapshot->count, group_count = 0;
    assert(count > 0);
    const struct g_record **sorted = allocated(calloc(count, sizeof(void *)));
    struct group *groups = allocated(calloc(count, sizeof *groups));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &report->snapshot->records[i];
    qsort(sorted, count, sizeof(void *), by_stack_then_index);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_stacks(sorted[i - 1], sorted[i]) != 0)
            groups[group_count++].members = &sorted[i];
        groups[group_count - 1].count++;
    }
    qsort(groups, group_count, sizeof *groups, by_first_index);
    for (size_t i = 0; i < group_count; i++)
        print_group(report, &groups[i]);
    free(groups);
    free(sorted);
}

/* ---- The whole ---- */

static void print_summary(pid_t pid, const struct snapshot *snapshot)
{
    printf("Process %d: %zu G%s on %zu M%s", pid, snapshot->count, plural(snapshot->count),
           snapshot->m_count, plural(snapshot->m_count));
    for (unsigned status = G_RUNNABLE; status <= G_WAITING; status++) {
        size_t count = 0;
        for (size_t i = 0; i < snapshot->count; i++)
            count += snapshot->records[i].g.status == status;
        if (count)
            printf(", %zu %s", count, g_status_name(status));
    }
    printf("\n");
}

static void print_cycle(const struct report *report, const struct g_record *start)
{
    printf("\nDeadlock: these Gs wait in a cycle:\n");
    const struct g_record *record = start;
    do {
        printf("  ");
        print_g(report, record);
        record = awaited_by(report, record);
    } while (record && record != start);
}

void report_print(pid_t pid, const struct snapshot *snapshot, size_t listed)
{
    struct report report = {snapshot, waits_link(snapshot), listed};
    print_summary(pid, snapshot);
    for (size_t i = 0; i < snapshot->count; i++)
        if (report.links[i].starts_cycle)
            print_cycle(&report, &snapshot->records[i]);
    print_groups(&report);
    free(report.links);
}
