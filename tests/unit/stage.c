#include "stage.h"

#include "os/log.h"
#include "os/syscall.h"
#include "signal/signal.h"
#include "wait/table.h"

#include <unistd.h>

bool stage_refuses_clones;
static thread_local struct m *played_m;

/* The linker sends the runtime's clones here. */
long __wrap_cpu_clone(const struct syscall *call, void (*entry)(void *), void *argument);
long __wrap_cpu_clone(const struct syscall *, void (*)(void *), void *)
{
    return stage_refuses_clones ? -EAGAIN : INT32_MAX;
}

static void catch_kick(int, siginfo_t *info, void *context)
{
    m_kick_landed(played_m, info, context);
}

struct m *stage_begin(unsigned procs)
{
    static const struct sched_hooks hooks = {.route_signals = route_signals};
    struct sigaction action = {.sa_sigaction = catch_kick, .sa_flags = SA_SIGINFO};
    os_pid = getpid();
    os_log_init();
    os_clock_init();
    ck_assert(sigaction(KICK_SIGNAL, &action, nullptr) == 0 && route_init() && netpoll_init() &&
              sched_init(procs, &hooks, 0) && wait_table_init());
    sched.sysmon = m_adopt(nullptr);
    return stage_busy_m();
}

struct m *stage_m(void)
{
    struct m *m = m_spawn(nullptr, nullptr, 0);
    REQUIRE(m);
    return m;
}

struct m *stage_busy_m(void)
{
    struct m *m = stage_m();
    m_acquire_p(m, sched_take_idle_p(nullptr));
    return m;
}

struct g *stage_runnable_g(void)
{
    struct g *g = g_create(sched.ps);
    REQUIRE(g);
    return g;
}

void stage_park(struct g *g)
{
    g->status = G_WAITING;
    g->park = G_PARKED;
}

struct g *stage_parked_g(void)
{
    struct g *g = stage_runnable_g();
    stage_park(g);
    return g;
}

struct g *stage_running_g(struct m *m)
{
    struct g *g = stage_runnable_g();
    m_install(m, g, cpu_cycles());
    return g;
}

void stage_fill(struct p *p, struct g **gs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct g *g = stage_runnable_g();
        p_enqueue(p, g);
        if (gs)
            gs[i] = g;
    }
}

int stage_reader(struct fd_waiter *waiter)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    *waiter = (struct fd_waiter){.g = stage_parked_g(), .fd = ends[0]};
    ck_assert(fd_join(waiter, EPOLLIN, true, fd_record(ends[0])->edges));
    return ends[1];
}

void stage_send_byte(int fd)
{
    REQUIRE(write(fd, "x", 1) == 1);
}

static void *go_idle(void *m)
{
    played_m = m;
    played_m->tid = gettid();
    m_idle(m);
    return nullptr;
}

static bool is_now(struct m *const *place, const struct m *m)
{
    lock_take(&sched.lock, RANK_SCHED);
    bool is_there = *place == m;
    lock_drop(&sched.lock, RANK_SCHED);
    return is_there;
}

static pthread_t go_idle_in(struct m *const *place, struct m *m)
{
    pthread_t thread = start_thread(go_idle, m);
    AWAIT(is_now(place, m));
    return thread;
}

pthread_t stage_sleeper(struct m *m)
{
    return go_idle_in(&m->p->sleeper, m);
}

pthread_t stage_idle_m(struct m *m)
{
    return go_idle_in(&sched.idle_ms, m);
}
