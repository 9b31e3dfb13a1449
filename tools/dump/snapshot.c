/* The Gs are read twice. The first time the process runs on, and the stacks of suspended Gs are
 * unwound. The second time it stands still, and only the Gs that have run since need unwinding.
 * So a server's many idle threads add little to the pause. */
#include "snapshot.h"

#include "../common/cli.h"
#include "../compare/clock.h"
#include "memory.h"
#include "modules.h"
#include "threads.h"

#include <err.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    M_LIMIT = 1 << 17 /* ends the walk of a list that is corrupt */
};

static struct m_record {
    uintptr_t address;
    pid_t tid;
} *ms;
static size_t m_count;

/* ---- Reading ---- */

static void read_ms(void)
{
    struct m m;
    uintptr_t address = 0;
    MEMORY_READ(&address, anchor.ms);
    m_count = 0;
    for (size_t i = 0; i < M_LIMIT && MEMORY_READ(&m, address); i++) {
        if (m.tid) {
            ms = allocated(reallocarray(ms, m_count + 1, sizeof *ms));
            ms[m_count++] = (struct m_record){address, m.tid};
        }
        address = (uintptr_t)m.next_in_all;
    }
}

static bool is_in_program_call(pid_t tid)
{
    struct m m;
    struct g g;
    for (size_t i = 0; i < m_count; i++)
        if (ms[i].tid == tid)
            return MEMORY_READ(&m, ms[i].address) && MEMORY_READ(&g, m.g) && g.status == G_SYSCALL;
    return false;
}

static struct snapshot read_gs(void)
{
    static struct g chunk[G_CHUNK];
    struct g_table table = {};
    MEMORY_READ(&table, anchor.gs);
    size_t count = min_u64(table.count, G_FIRST_TID);
    struct snapshot snapshot = {
        .records = allocated(
            aligned_alloc(alignof(struct g_record), (count + 1) * sizeof(struct g_record)))};
    for (size_t index = 0, address = 0; index < count; index++) {
        size_t slot = index % G_CHUNK;
        if (!slot && !(MEMORY_READ(&address, table.chunks + index / G_CHUNK) &&
                       MEMORY_READ(&chunk, address)))
            break;
        if (chunk[slot].tid)
            snapshot.records[snapshot.count++] = (struct g_record){
                .g = chunk[slot], .address = address + slot * sizeof *chunk, .m_id = -1};
    }
    snapshot.cycles = cpu_cycles();
    snapshot.time = (uint64_t)(clock_seconds() * SECOND);
    memory_forget();
    return snapshot;
}

static int32_t read_holder(const struct g *g)
{
    uintptr_t word = 0;
    if (g->status == G_WAITING && g->wait_reason == WAIT_MUTEX)
        memory_read_word(&word, g->wait_object + offsetof(pthread_mutex_t, __data.__owner));
    if (g->status == G_WAITING && g->wait_reason == WAIT_PI_FUTEX)
        memory_read_word(&word, g->wait_object);
    return (int32_t)(word & FUTEX_TID_MASK);
}

/* ---- Finding each G's registers ---- */

static struct backtrace unwind_saved(const struct g *g)
{
    return unwind(g->frame ? registers_of_frame((uintptr_t)g->frame)
                           : registers_of_suspended((uintptr_t)g->cpu.sp));
}

/* An M names its next G a little before it leaves the stack of the last one, or its own. */
static bool is_yet_to_resume(const struct snapshot *snapshot, const struct g_record *record,
                             const struct m *m, uintptr_t sp)
{
    if (sp > (uintptr_t)m->stacks && sp < (uintptr_t)m->g0.sp + PAGE_BYTES)
        return true;
    if ((uintptr_t)m->g != record->address || record->g.status != G_RUNNING)
        return false;
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct g *other = &snapshot->records[i].g;
        if (other != &record->g && other->cpu.on_cpu && other->cpu.core == record->g.cpu.core)
            return true;
    }
    return false;
}

static void unwind_on_cpu(const struct snapshot *snapshot, struct g_record *record)
{
    struct m m;
    if (!MEMORY_READ(&m, record->g.cpu.core))
        return;
    record->m_id = (int)m.id;
    const struct registers *live = threads_registers(m.tid);
    if (record->g.frame || (live && is_yet_to_resume(snapshot, record, &m, cpu_sp(live->values))))
        record->backtrace = unwind_saved(&record->g);
    else if (live && cpu_pc(live->values) >= (uintptr_t)anchor.door_leave &&
             cpu_pc(live->values) < (uintptr_t)anchor.door_end)
        record->backtrace = unwind(registers_of_frame((uintptr_t)m.core.spare_frame));
    else if (live)
        record->backtrace = unwind(*live);
}

static bool has_stayed_suspended(const struct g *before, const struct g *now)
{
    return !before->cpu.on_cpu && before->tid == now->tid && before->cpu.sp == now->cpu.sp &&
           before->stopped_at == now->stopped_at;
}

static void complete(struct snapshot *snapshot, const struct snapshot *draft)
{
    const struct g_record *before = draft->records, *last = before + draft->count - 1;
    for (size_t i = 0; i < snapshot->count; i++) {
        struct g_record *record = &snapshot->records[i];
        while (before < last && before->g.index < record->g.index)
            before++;
        if (record->g.cpu.on_cpu)
            unwind_on_cpu(snapshot, record);
        else if (has_stayed_suspended(&before->g, &record->g))
            record->backtrace = before->backtrace;
        else
            record->backtrace = unwind_saved(&record->g);
        record->holder_tid = read_holder(&record->g);
    }
}

/* The process reads the same cycle counter as we do. */
static double measure_seconds_per_cycle(const struct snapshot *since)
{
    nanosleep(&(struct timespec){.tv_nsec = 10 * MILLISECOND}, nullptr);
    return (clock_seconds() - (double)since->time / SECOND) /
           (double)(cpu_cycles() - since->cycles);
}

struct snapshot snapshot_take(pid_t pid)
{
    struct snapshot draft = read_gs();
    read_ms();
    if (!draft.count || !m_count)
        errx(EXIT_FAILURE,
             "the runtime is not running in process %d: it has created no thread or stays native",
             pid);
    for (size_t i = 0; i < draft.count; i++)
        if (!draft.records[i].g.cpu.on_cpu)
            draft.records[i].backtrace = unwind_saved(&draft.records[i].g);

    read_ms();
    threads_stop(pid, is_in_program_call);
    struct snapshot snapshot = read_gs();
    complete(&snapshot, &draft);
    threads_resume();

    if (!snapshot.count)
        errx(EXIT_FAILURE, "process %d has ended", pid);
    snapshot.m_count = m_count;
    snapshot.seconds_per_cycle = measure_seconds_per_cycle(&draft);
    free(draft.records);
    return snapshot;
}
