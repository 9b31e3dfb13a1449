/* A P's ring and runnext (sched/runq.h, runq.c; overflow in schedule.c; steal_from in share.c).
 * The owner puts and gets in any order while two thieves steal. Each G must come out exactly once. */
#include "common.pml"

#define SIZE 4
#define GS 5
#define RUNNEXT_GS 2 /* the first ones may go to runnext */
#define THIEVES 2

byte head, tail, ring[SIZE] = NONE, runnext = NONE;
bool taken[GS];
byte thieves_done;

inline take(which)
{
    d_step { assert(which != NONE && !taken[which]); taken[which] = true }
}

inline runq_put()
{
    ok = (tail - head < SIZE);
    if
#ifdef WITHOUT_SLOT_BEFORE_TAIL
    :: ok -> tail++; ring[(tail - 1) % SIZE] = g
#else
    :: ok -> ring[tail % SIZE] = g; tail++
#endif
    :: else
    fi
}

inline runq_shed_half()
{
#ifdef WITHOUT_CAS_IN_SHED
    blind_store(head, tail - SIZE / 2, ok);
#else
    cas(head, tail - SIZE, tail - SIZE / 2, ok);
#endif
    if
    :: ok -> take(ring[tail % SIZE]); take(ring[(tail + 1) % SIZE])
    :: else
    fi
}

inline p_enqueue()
{
    do
    :: runq_put();
       if :: ok -> break :: else fi;
       runq_shed_half();
       if :: ok -> take(g); break :: else fi
    od
}

inline runq_put_next()
{
    if
    :: runnext != NONE ->
#ifdef WITHOUT_EXCHANGE_IN_PUT_NEXT
       seen = runnext; runnext = g;
#else
       exchange(runnext, g, seen);
#endif
       g = seen
    :: else -> runnext = g; g = NONE
    fi
}

inline runq_get()
{
    do
    :: d_step { seen = head; g = NONE };
       if :: seen == tail -> break :: else fi;
       g = ring[seen % SIZE];
#ifdef WITHOUT_CAS_IN_GET
       blind_store(head, seen + 1, ok);
#else
       cas(head, seen, seen + 1, ok);
#endif
       if :: ok -> take(g); break :: else fi
    od
}

active proctype owner()
{
    byte fresh, g, seen;
    bool ok;
    do
    :: d_step { g = NONE; seen = 0; ok = false };
       if
       :: d_step { fresh < GS -> g = fresh; fresh++ };
          if :: g < RUNNEXT_GS -> runq_put_next() :: skip fi;
          if :: g != NONE -> p_enqueue() :: else fi
       :: runnext != NONE ->
          exchange(runnext, NONE, g);
          if :: g != NONE -> take(g) :: else fi
       :: head != tail -> runq_get()
       :: fresh == GS && head == tail && runnext == NONE -> break
       fi
    od;
    thieves_done == THIEVES;
    for (g : 0 .. GS - 1) { assert(taken[g]) }
}

inline copy_slots()
{
    copy[0] = ring[seen % SIZE];
    copy[1] = (count > 1 -> ring[(seen + 1) % SIZE] : NONE)
}

active [THIEVES] proctype thief()
{
    byte seen, count, copy[SIZE / 2];
    bool ok;
    do
    :: d_step { seen = head; count = 0; copy[0] = 0; copy[1] = 0 };
       count = (tail - seen + 1) / 2;
       if
       :: count == 0 -> break
       :: count > SIZE / 2
       :: else ->
#ifdef WITHOUT_COPY_BEFORE_CLAIM
          cas(head, seen, seen + count, ok);
          copy_slots();
#else
          copy_slots();
          cas(head, seen, seen + count, ok);
#endif
          if
          :: atomic { ok -> take(copy[0]); if :: count > 1 -> take(copy[1]) :: else fi; goto done }
          :: else
          fi
       fi
    od;
    seen = runnext;
    if
    :: seen != NONE ->
#ifdef WITHOUT_CAS_ON_RUNNEXT
       blind_store(runnext, NONE, ok);
#else
       cas(runnext, seen, NONE, ok);
#endif
       if :: ok -> take(seen) :: else fi
    :: else
    fi;
done:
    atomic { thieves_done++; seen = 0; count = 0; copy[0] = 0; copy[1] = 0; ok = false }
}
