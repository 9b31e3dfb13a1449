/* A scheduler in which nothing moves by itself. Its Ms have no kernel threads and its Gs no code:
 * a test plays their parts, so each rule can be checked one step at a time. */
#pragma once

#include "sched/netpoll.h"
#include "unit.h"

/* While set, making an M fails as it does at RLIMIT_NPROC. */
extern bool stage_refuses_clones;

/* Returns an M that holds the first P. The other Ps are idle. */
struct m *stage_begin(unsigned procs);
/* A new M that holds nothing. */
struct m *stage_m(void);
/* A new M that holds a P which was idle. */
struct m *stage_busy_m(void);

/* New Gs, in no queue. */
struct g *stage_runnable_g(void);
struct g *stage_parked_g(void);
struct g *stage_running_g(struct m *m);
void stage_park(struct g *g);
/* Puts new Gs in the P's ring, and notes them in `gs` unless that is nullptr. */
void stage_fill(struct p *p, struct g **gs, size_t count);

/* Has a new parked G wait to read a new pipe. Returns the end to write to. */
int stage_reader(struct fd_waiter *waiter);
void stage_send_byte(int fd);

/* Lends the M a thread on which it calls m_idle, and returns once it sleeps for its P. */
pthread_t stage_sleeper(struct m *m);
/* The same for an M without a P: returns once it is on the idle list. */
pthread_t stage_idle_m(struct m *m);
