/* Beginning and ending a solo (sched/solo.c, cpu/solo.h). Two Ms with a P each, and sysmon, add to
 * one word. No addition may be lost, wherever the soloist stands when another comes. */
#include "common.pml"

#define ROUNDS 2

bool sched_lock, is_on;
byte soloist = NONE, busy, vetoes, word, added;
bool is_signalled[2]; /* and, the barrier being over, it runs its handler first */

inline solo_end(self)
{
    holder = soloist;
    is_on = false;
    if :: holder == self -> soloist = NONE; holder = NONE :: else fi;
    lock_drop(sched_lock);
    if
    :: holder != NONE ->
#ifndef WITHOUT_SIGNAL
       is_signalled[holder] = true;
#endif
       soloist = NONE
    :: else
    fi
}

inline locked_add()
{
    d_step { word++; added++ }
}

active [2] proctype m()
{
    byte round, operation, holder, seen;
    bool ok;
    for (round : 1 .. ROUNDS) {
        lock_take(sched_lock); busy++; lock_drop(sched_lock);
        if
        :: soloist != NONE && soloist != _pid -> lock_take(sched_lock); solo_end(_pid)
        :: else
        fi;
        for (operation : 1 .. 2) {
            do
            :: d_step { is_signalled[_pid] = false; ok = is_on };
               if :: !ok -> locked_add(); break :: else fi;
               seen = word;
               d_step {
                   ok = !is_signalled[_pid];
                   if :: ok -> word = seen + 1; added++ :: else fi;
                   assert(word == added); seen = 0
               };
               if :: ok -> break :: else fi
            od;
            lock_take(sched_lock);
#ifdef WITHOUT_VETO
            ok = busy == 1 && soloist == NONE;
#else
            ok = busy == 1 && soloist == NONE && !vetoes;
#endif
            if :: ok -> soloist = _pid; is_on = true :: true fi;
            lock_drop(sched_lock)
        }
        lock_take(sched_lock); busy--; lock_drop(sched_lock)
    }
}

active proctype sysmon()
{
    byte holder;
    lock_take(sched_lock);
    vetoes++;
    solo_end(_pid);
    locked_add();
    lock_take(sched_lock); vetoes--; lock_drop(sched_lock)
}
