/* A G's CPU time. Bursts are timed with the cycle counter, which also runs while the M sleeps or
 * the kernel runs something else. So a long one is capped by what the M's own CPU clock has gained
 * since it was last read, less the short bursts in between. */
#include "os/syscall.h"
#include "sched/sched.h"

#include <sys/resource.h>

static uint64_t time_from_timeval(struct timeval time)
{
    return time.tv_sec * SECOND + time.tv_usec * MICROSECOND;
}

struct m_usage m_usage_so_far(void)
{
    struct rusage usage = {};
    os_call(SYS_getrusage, RUSAGE_THREAD, &usage);
    return (struct m_usage){time_from_timeval(usage.ru_utime) + time_from_timeval(usage.ru_stime),
                            usage.ru_nvcsw, usage.ru_nivcsw,
                            usage.ru_majflt + usage.ru_inblock + usage.ru_oublock};
}

static uint64_t uncharged_cycles(const struct m *m, uint64_t cpu_time)
{
    return os_elapsed(m->cycles_since_mark, os_time_to_cycles(cpu_time - m->cpu_time_mark));
}

NOINLINE uint64_t m_charge_long_burst(struct m *m, uint64_t cycles)
{
    uint64_t cpu_time = os_clock(CLOCK_THREAD_CPUTIME_ID);
    cycles = min_u64(cycles, uncharged_cycles(m, cpu_time));
    m->cpu_time_mark = cpu_time;
    m->cycles_since_mark = 0;
    return cycles;
}

uint64_t m_charge_call(struct m *m, uint64_t cycles)
{
    return cycles > CYCLES_IN_MICROSECONDS(10) ? m_charge_long_burst(m, cycles) : cycles;
}

static uint64_t estimate_cpu_time(const struct g *g)
{
    struct m *m = g_m(g);
    uint64_t cycles = load_relaxed(&g->cpu_cycles);
    struct p *p = m && m->g == g ? __atomic_load_n(&m->p, __ATOMIC_RELAXED) : nullptr;
    if (p) {
        uint64_t burst = os_elapsed(load_relaxed(&p->run_started), cpu_cycles());
        if (burst > LONG_BURST)
            burst = min_u64(burst, uncharged_cycles(m, os_clock(thread_cpu_clock(m->tid))));
        cycles += burst;
    }
    return os_cycles_to_time(cycles) + (g == all_gs.main ? all_gs.main_cpu_time : 0);
}

uint64_t g_cpu_time(struct g *g)
{
    const struct m *m = g->pinned_m;
    int64_t lead = m ? g->clock_lead : 0;
    /* NEVER too if the M has just ended. */
    uint64_t of_m = lead ? os_clock(thread_cpu_clock(m->tid)) : NEVER;
    uint64_t time = of_m == NEVER ? estimate_cpu_time(g) : time_shift(of_m, lead);
    /* An estimate may be too high, and the clock must not run backwards. */
    uint64_t reported = g->cpu_time_reported;
    while (time > reported && !atomic_compare_exchange_weak(&g->cpu_time_reported, &reported, time))
        continue;
    return max_u64(time, reported);
}

int64_t g_follow_clock_of(struct g *g, const struct m *pinned_m)
{
    int64_t earlier = 0;
    int64_t lead = (int64_t)(g_cpu_time(g) - os_clock(thread_cpu_clock(pinned_m->tid))) | 1;
    return atomic_compare_exchange_strong(&g->clock_lead, &earlier, lead) ? lead : earlier;
}
