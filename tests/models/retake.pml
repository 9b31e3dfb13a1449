/* Retake against return from a call (sched/handoff.c; retake in watch.c).
 * Three Gs on two Ps make calls of either kind, and sysmon may retake at any moment. No P may have
 * two holders or be lost, and every G must finish, though one blocks until the others have.
 * A G stands for its M too; idle.pml has the way in which a P finds an M. */
#include "common.pml"

#define PROCS 2
#define GS 3
#define SYSMON GS

byte in_call[PROCS] = NONE;
bool is_idle[PROCS] = true;
bool is_offered[PROCS]; /* start_m has given it to an M that looks for work */
byte runnable = GS, finished;
byte holder[PROCS] = NONE; /* who believes that the P is theirs */

inline hold(who)
{
    d_step { assert(holder[p] == NONE && !is_idle[p] && !is_offered[p]); holder[p] = who }
}

inline p_hand_off()
{
    d_step {
        holder[p] = NONE;
        if :: runnable > 0 -> is_offered[p] = true :: else -> is_idle[p] = true fi
    }
}

inline take_idle_p()
{
    if
    :: is_idle[p] -> is_idle[p] = false; ok = true
    :: !is_idle[p] && is_idle[1 - p] -> p = 1 - p; is_idle[p] = false; ok = true
    :: else -> ok = false
    fi
}

inline sched_wake_p()
{
    atomic { take_idle_p(); is_offered[p] = is_offered[p] || ok }
}

inline wait_in_global_queue()
{
    atomic {
        if :: is_offered[0] -> p = 0 :: is_offered[1] -> p = 1 fi;
        is_offered[p] = false; runnable--; hold(_pid)
    }
}

inline find_another_p()
{
    atomic { take_idle_p() };
    if
    :: ok -> hold(_pid)
    :: else ->
       runnable++;
#ifndef WITHOUT_WAKE_AFTER_ENQUEUE
       sched_wake_p();
#endif
       wait_in_global_queue()
    fi
}

active [GS] proctype g()
{
    byte p, call;
    bool ok, blocks;
    sched_wake_p();
    wait_in_global_queue();
    for (call : 1 .. (_pid == 1 -> 2 : 1)) {
        if
        :: blocks = true; p_hand_off()
        :: blocks = false; d_step { holder[p] = NONE; in_call[p] = _pid }
        fi;
        _pid != 0 || finished == GS - 1; /* the call */
        if
        :: blocks -> ok = false
        :: else ->
#ifdef WITHOUT_CAS_IN_RETURN
           ok = (in_call[p] == _pid);
           if :: ok -> in_call[p] = NONE :: else fi
#else
           cas(in_call[p], _pid, NONE, ok)
#endif
        fi;
        if :: ok -> hold(_pid) :: else -> find_another_p() fi
    }
    p_hand_off();
    finished++
}

active proctype sysmon()
{
    byte p, seen;
    bool ok;
end:
    do
    :: atomic {
           if :: in_call[0] != NONE -> p = 0 :: in_call[1] != NONE -> p = 1 fi;
           seen = in_call[p]
       };
#ifdef WITHOUT_CAS_IN_RETAKE
       blind_store(in_call[p], NONE, ok);
#else
       cas(in_call[p], seen, NONE, ok);
#endif
       if :: ok -> hold(SYSMON); p_hand_off() :: else fi;
       d_step { p = 0; seen = 0; ok = false }
    od
}

active proctype at_rest()
{
    timeout;
    assert(finished == GS && (is_idle[0] || is_offered[0]) && (is_idle[1] || is_offered[1]))
}
