/* Making, finding and recycling Gs. */
#include "os/memory.h"
#include "os/syscall.h"
#include "sched/sched.h"

enum {
    LOCAL_FREE_LIMIT = 256,
    GENERATIONS = G_TID_LIMIT / G_FIRST_TID - 1
};

RUN_STATE KEEP struct g_table all_gs;

static RUN_STATE struct {
    struct lock lock;
    struct g *first;
} free_gs;

bool g_table_init(void)
{
    all_gs.tid_offset = (uint32_t)os_pid * 0x9e3779b1U;
    all_gs.chunks = os_allocate(G_FIRST_TID / G_CHUNK * sizeof(struct g *));
    return all_gs.chunks;
}

struct g *g_next_live(uint32_t *index)
{
    while (*index < load_acquire(&all_gs.count)) {
        struct g *g = g_at((*index)++);
        if (load_acquire(&g->tid))
            return g;
    }
    return nullptr;
}

struct g *g_find(int32_t tid)
{
    uint32_t index = ((uint32_t)tid - all_gs.tid_offset) % G_FIRST_TID;
    struct g *g = tid == os_pid                                               ? all_gs.main
                  : tid >= G_FIRST_TID && index < load_acquire(&all_gs.count) ? g_at(index)
                                                                              : nullptr;
    return g && load_acquire(&g->tid) == tid ? g : nullptr;
}

static void move_free_gs(struct g **from, struct g **to, uint32_t *moved, uint32_t limit)
{
    for (struct g *g; *moved < limit && (g = *from); (*moved)++) {
        *from = g->next;
        g->next = *to;
        *to = g;
    }
}

static struct g *fresh_g(void)
{
    uint32_t index = load_relaxed(&all_gs.count);
    if (index == G_FIRST_TID)
        return nullptr;
    if (index % G_CHUNK == 0 &&
        !(all_gs.chunks[index / G_CHUNK] = os_allocate(G_CHUNK * sizeof(struct g))))
        return nullptr;
    g_at(index)->index = index;
    store_release(&all_gs.count, index + 1);
    return g_at(index);
}

static NOINLINE void refill(struct p *p)
{
    lock_take(&free_gs.lock, RANK_POOL);
    move_free_gs(&free_gs.first, &p->free_gs, &p->free_count, LOCAL_FREE_LIMIT / 2);
    lock_drop(&free_gs.lock, RANK_POOL);
    if (p->free_gs || !frames_reserve(1))
        return;
    lock_take(&free_gs.lock, RANK_POOL);
    p->free_gs = fresh_g();
    p->free_count = p->free_gs != nullptr;
    lock_drop(&free_gs.lock, RANK_POOL);
}

struct g *g_create(struct p *p)
{
    if (unlikely(!p->free_gs))
        refill(p);
    struct g *g = p->free_gs;
    if (!g)
        return nullptr;
    p->free_gs = g->next;
    p->free_count--;
    for (size_t line = 0; line < sizeof *g; line += 64)
        __builtin_prefetch((char *)p->free_gs + line, 1);
    store_relaxed(&p->gs_born, load_relaxed(&p->gs_born) + 1);

    /* Field by field, since stale wakers and senders may be touching the rest. */
    g->cpu.in_runtime = true;
    store_relaxed(&g->cpu.attention, 0);
    store_relaxed(&g->burst, 0);
    store_relaxed(&g->grace, TIME_SLICE);
    store_relaxed(&g->cpu_cycles, 0);
    store_relaxed(&g->cpu_time_reported, 0);
    store_relaxed(&g->cancel_requested, false);
    g->status = G_RUNNABLE;
    g->wakes = 0;
    g->tenure_began = 0;
    g->slow_call = -1;
    g->generation = g->generation % GENERATIONS + 1;
    store_release(&g->tid, (int32_t)(g->generation * G_FIRST_TID +
                                     (g->index + all_gs.tid_offset) % G_FIRST_TID));
    return g;
}

void g_destroy(struct p *p, struct g *g)
{
    INVARIANT(!g->tid && !g->timer.owner && !g->waiter.key && !g->lasting_waiter.key);
    /* Spill first: this G may not reach another P while it is still on the CPU. */
    if (unlikely(p->free_count >= LOCAL_FREE_LIMIT)) {
        uint32_t moved = 0;
        lock_take(&free_gs.lock, RANK_POOL);
        move_free_gs(&p->free_gs, &free_gs.first, &moved, LOCAL_FREE_LIMIT / 2);
        lock_drop(&free_gs.lock, RANK_POOL);
        p->free_count -= moved;
    }
    g->status = G_DEAD;
    if (unlikely(g == all_gs.main)) /* no other thread may pass for it */
        return;
    g->next = p->free_gs;
    p->free_gs = g;
    p->free_count++;
}

uint64_t g_live_count(void)
{
    /* Deaths first: every death that is counted then has its birth counted too. */
    uint64_t died = 0, born = 0;
    FOR_EACH_P (p)
        died += p->gs_died;
    FOR_EACH_P (p)
        born += p->gs_born;
    return born - died;
}
