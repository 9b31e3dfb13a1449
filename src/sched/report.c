#include "sched/report.h"

#include "os/log.h"
#include "os/options.h"
#include "os/syscall.h"
#include "sched/sched.h"

static RUN_STATE uint64_t started_at;

/* Of the runs that have ended in one process. */
static struct totals {
    int pid, procs;
    uint64_t gs, ms;
    struct counters counters;
} totals;

void report_start(void)
{
    started_at = os_now();
    if (totals.pid == os_pid)
        return;
    totals = (struct totals){};
    if (span_length(options.log))
        os_log("started: pid=%d procs=%d", os_pid, (int)sched.gomaxprocs);
}

static uint64_t sum_counter(size_t offset)
{
    uint64_t sum = 0;
    FOR_EACH_M (m)
        sum += load_relaxed((_Atomic uint64_t *)((char *)&m->counters + offset));
    return sum;
}

void report_end_of_run(void)
{
    totals.pid = os_pid;
    totals.procs = sched.gomaxprocs;
    totals.ms += ms_ever;
    FOR_EACH_P (p)
        totals.gs += p->gs_born;
#define SUM_COUNTER(name) totals.counters.name += sum_counter(offsetof(struct counters, name));
    COUNTERS(SUM_COUNTER)
}

void report_stats(void)
{
    if (!options.stats || totals.pid != os_call(SYS_getpid))
        return;
    char line[400];
    struct text text = TEXT_IN(line);
    text_add(&text, "pid=%d procs=%d gs=%lu ms=%lu", os_pid, totals.procs, totals.gs, totals.ms);
#define ADD_COUNTER(name) text_add(&text, " %s=%lu", #name, totals.counters.name);
    COUNTERS(ADD_COUNTER)
    os_log("stats: %s", line);
    totals.pid = 0;
}

static void flush(struct text *text)
{
    os_log_write((struct span){text->start, text->start + text->length});
    text->length = 0;
}

static void end_line(struct text *text)
{
    text_add(text, "\n");
    if (text->length > text->capacity - 256)
        flush(text);
}

static void add_details(struct text *text)
{
    static const char *const p_states[] = {"idle", "running", "syscall"};
    FOR_EACH_P (p) {
        enum p_status status = p_status(p);
        if (status == P_OFF)
            continue;
        const struct m *m = p->m;
        text_add(text, "  P%d: status=%s schedtick=%lu m=%d runqsize=%d gfreecnt=%d", (int)p->id,
                 p_states[status], (uint64_t)p->ticks, m ? (int)m->id : -1,
                 (int)runq_length(&p->runq), (int)p->free_count);
        end_line(text);
    }
    FOR_EACH_M (m) {
        const struct g *g = m->g, *pinned = m->pinned_g;
        const struct p *p = m->p;
        if (!m->in_use)
            continue;
        text_add(text, "  M%d: tid=%d p=%d curg=%d spinning=%s lockedg=%d", (int)m->id, m->tid,
                 p && p->m == m ? (int)p->id : -1, g ? (int)g->index : -1,
                 m->spinning ? "true" : "false", pinned ? (int)pinned->index : -1);
        end_line(text);
    }
    struct g *g;
    FOR_EACH_G (g) {
        const struct m *m = g_m(g), *pinned = g->pinned_m;
        text_add(text, "  G%d: status=%s(%s) tid=%d m=%d lockedm=%d name=%.*s", (int)g->index,
                 g_status_name(g->status),
                 wait_reason_name(g->status == G_WAITING ? g->wait_reason : WAIT_NONE), g->tid,
                 m && m->g == g ? (int)m->id : -1, pinned ? (int)pinned->id : -1, G_NAME_BYTES,
                 g->name);
        end_line(text);
    }
}

void report_schedule(uint64_t now)
{
    char buffer[8192];
    struct text text = TEXT_IN(buffer);
    int threads = 0, sleepers = 0;
    FOR_EACH_M (m)
        threads += m->in_use;
    FOR_EACH_P (p)
        sleepers += p->sleeper != nullptr;
    text_add(&text,
             "SCHED %lums: gomaxprocs=%d idleprocs=%d threads=%d spinningthreads=%d "
             "needspinning=0 idlethreads=%d runqueue=%d",
             (now - started_at) / MILLISECOND, (int)sched.gomaxprocs, (int)sched.idle_count,
             threads, (int)sched.spinning_count, (int)sched.idle_m_count + sleepers,
             (int)(sched.runnable.length + sched.hogs.length));
    if (!options.scheddetail) {
        for (const struct p *p = sched.ps; p < sched.ps + sched.procs; p++)
            text_add(&text, "%s%d", p->id ? " " : " [", (int)runq_length(&p->runq));
        text_add(&text, "]");
    }
    end_line(&text);
    if (options.scheddetail)
        add_details(&text);
    flush(&text);
}
