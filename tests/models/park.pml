/* Park against wake against timeout (sched/park.c, timer.c; wait/table.c, futex.c).
 * A G waits on a futex until its word is set, with or without a deadline, while a waker, the timer
 * and a signal race for it. It must not sleep through any of them, be queued twice, or be resumed
 * before its registers are saved; and the wake-up that the waker counts is the one that it reports. */
#include "common.pml"

#define PARKED -1
#define AWAKE 0
#define NOTIFIED 1

mtype = { DONE, TIMED_OUT, INTERRUPTED };

short park = AWAKE;
bool on_cpu = true, resumed, queued;
bool word, key, bucket_lock;
bool timer_is_set, timers_lock;
bool attention;
byte wakes_counted, wakes_reported;
bool waker_done;

inline g_ready()
{
#ifdef WITHOUT_CAS_IN_READY
    was = park;
    park = (was == PARKED -> AWAKE : NOTIFIED);
#elif defined WITHOUT_NOTIFIED
    d_step { was = park; park = AWAKE };
#else
    d_step { was = park; park = (was == PARKED -> AWAKE : NOTIFIED) };
#endif
    if
    :: was == PARKED -> d_step { assert(!queued && !resumed); queued = true }
    :: else
    fi
}

inline g_park()
{
    d_step { was = park; park-- };
    if
    :: was != NOTIFIED ->
       if
       :: d_step { queued -> queued = false } /* it is its own successor */
       :: on_cpu = false; d_step { resumed -> resumed = false }
       fi
    :: else
    fi
}

inline timer_cancel()
{
    in_time = timer_is_set;
    if
    :: in_time ->
       lock_take(timers_lock);
       d_step { in_time = timer_is_set; timer_is_set = false };
       lock_drop(timers_lock)
    :: else
    fi
}

inline g_park_until()
{
    if
    :: has_deadline ->
       lock_take(timers_lock); timer_is_set = true; lock_drop(timers_lock);
       g_park();
       timer_cancel()
    :: else -> g_park(); in_time = true
    fi
}

inline waiter_await()
{
    do
    :: !key -> result = DONE; break
    :: else ->
       if :: attention -> result = INTERRUPTED; break :: else fi;
       g_park_until();
       if :: !in_time -> result = TIMED_OUT; break :: else fi
    od
}

inline waiter_withdraw()
{
    if
    :: key ->
       lock_take(bucket_lock);
#ifndef WITHOUT_RECHECK_IN_WITHDRAW
       result = (key -> result : DONE);
#endif
       key = false;
       lock_drop(bucket_lock)
    :: else -> result = DONE
    fi
}

inline join_if_unchanged()
{
#ifdef WITHOUT_CHECK_UNDER_LOCK
    joined = !word;
    lock_take(bucket_lock);
#else
    lock_take(bucket_lock);
    joined = !word;
#endif
    key = joined;
    lock_drop(bucket_lock)
}

/* It waits again after a timeout or a signal, so late wake-ups meet the next wait. */
active proctype waiter()
{
    short was;
    bool has_deadline, in_time, joined;
    mtype result;
    byte round;
    for (round : 1 .. 3) {
        if :: round < 3 -> has_deadline = true :: has_deadline = false fi;
        join_if_unchanged();
        if :: !joined -> break :: else fi;
        waiter_await();
        if :: result != DONE -> waiter_withdraw() :: else fi;
        if
        :: result == DONE -> wakes_reported++
        :: result == INTERRUPTED -> attention = false
        :: else
        fi
    }
    waker_done;
    assert(wakes_reported == wakes_counted && !key && !timer_is_set && !queued)
}

active proctype waker()
{
    short was;
    word = true;
    lock_take(bucket_lock);
    if
    :: key ->
       wakes_counted++;
#ifdef WITHOUT_KEY_BEFORE_READY
       g_ready(); key = false
#else
       key = false; g_ready()
#endif
    :: else
    fi;
    lock_drop(bucket_lock);
    waker_done = true
}

/* p_run_timers. A deadline may also be too far off to matter. */
active proctype timers()
{
    short was;
    bool due;
end:
    do
    :: timer_is_set ->
       lock_take(timers_lock); exchange(timer_is_set, false, due); lock_drop(timers_lock);
       if :: due -> g_ready() :: else fi
    :: break
    od
}

active proctype sender()
{
    short was;
    if :: attention = true; g_ready() :: skip fi
}

/* `run` on another M. */
active proctype other_m()
{
end:
    do
    :: d_step { queued -> queued = false };
#ifndef WITHOUT_WAIT_FOR_ON_CPU
       !on_cpu;
#endif
       d_step { assert(!on_cpu); on_cpu = true; resumed = true }
    od
}
