/* An M going idle against new work (sched/idle.c; sched_enqueue_global; find_another_p).
 * Gs set timers and make blocking calls that may never return, and Ms retreat, while work arrives,
 * time passes and a descriptor gets an edge. Whenever all comes to rest, no G may be left in the
 * global queue, each timer must have a sleeper that will wake in time, and one must be polling.
 * There is no sysmon here, since it sleeps when all Ps are idle, and making an M never fails. */
#include "common.pml"

#define PROCS 2
#define EVENTS 3
#define MS (PROCS + EVENTS + 1)
#define NEVER 3

/* Under sched.lock. */
bool is_idle[PROCS], sleeper_polls[PROCS], in_idle_ms[MS];
byte sleeper[PROCS] = NONE, sleeper_deadline[PROCS];
byte idle_count, polling_count, runnable, m_count;

byte earliest[PROCS] = NEVER, next_p[MS] = NONE;
bool woken[MS], edge;
byte time, events_left = EVENTS;
bool polls_wanted; /* sched.polls */

/* What each M's system call really waits for. */
byte wakes_at[MS] = NEVER;
byte in_poller;

#define lacks_poller (polls_wanted && polling_count == 0 && idle_count + 1 == PROCS)
#define has_sleeper(p) (sleeper[p] != NONE)
#define timers_are_watched(p) (earliest[p] >= (has_sleeper(p) -> sleeper_deadline[p] : NEVER))

inline put_idle_p()
{
    is_idle[p] = true; idle_count++
}

/* Any idle P may be first on the list. */
inline take_idle_p(preferred, into)
{
    if
    :: preferred != NONE && is_idle[preferred] -> into = preferred
    :: else -> if :: is_idle[0] -> into = 0 :: is_idle[1] -> into = 1 :: else -> into = NONE fi
    fi;
    if :: into != NONE -> is_idle[into] = false; idle_count-- :: else fi
}

inline dismiss_sleeper(whose)
{
    other = sleeper[whose];
    polling_count = polling_count - sleeper_polls[whose];
    sleeper[whose] = NONE; sleeper_polls[whose] = false; sleeper_deadline[whose] = 0
}

/* The part under the lock; wake_other follows. */
inline start_m(with)
{
    dismiss_sleeper(with);
    if
    :: other == NONE ->
       other = 0;
       do :: other < m_count && !in_idle_ms[other] -> other++ :: else -> break od;
       in_idle_ms[other] = false
    :: else
    fi;
    assert(next_p[other] == NONE);
    next_p[other] = with;
    if :: other == m_count -> m_count++; run m(other); other = NONE :: else fi
}

inline wake_other()
{
    d_step { if :: other != NONE -> woken[other] = true; other = NONE :: else fi }
}

inline sched_enqueue_global()
{
    d_step { runnable++; flag = (idle_count > 0) };
#ifndef WITHOUT_WAKE_AFTER_ENQUEUE
    atomic {
        if
        :: flag -> take_idle_p(NONE, spare); if :: spare != NONE -> start_m(spare) :: else fi
        :: else
        fi;
        flag = false; spare = 0
    };
    wake_other()
#endif
}

#ifdef WITHOUT_TIMERS_IN_HAND_OFF
#define needs_m (runnable > 0 || lacks_poller)
#elif defined WITHOUT_POLLER_IN_HAND_OFF
#define needs_m (runnable > 0 || !timers_are_watched(p))
#else
#define needs_m (runnable > 0 || !timers_are_watched(p) || lacks_poller)
#endif

inline blocking_call()
{
    atomic { if :: needs_m -> start_m(p) :: else -> put_idle_p() fi };
    wake_other();
    if :: goto finished :: skip fi;
    atomic { spare = p; take_idle_p(spare, p); spare = 0 };
    if :: p == NONE -> sched_enqueue_global(); goto stop_m :: else fi
}

proctype m(byte self)
{
    byte p = NONE, other = NONE, spare;
    bool flag, polls, retreats;

m_await_p:
    exchange(next_p[self], NONE, p);
    if
    :: p == NONE ->
end_idle:
       d_step { woken[self] -> woken[self] = false };
       goto m_await_p
    :: else
    fi;

find_work:
    if
    :: d_step { runnable > 0 -> runnable-- }
    :: d_step { earliest[p] <= time -> earliest[p] = NEVER }
    :: d_step { edge -> edge = false }
    :: else -> goto m_idle
    fi;
run_g:
    do
    :: atomic {
           events_left > 0 && earliest[p] > 1 -> events_left--;
           if :: earliest[p] = 1 :: earliest[p] = 2 fi
       }
    :: d_step { events_left > 0 -> events_left-- }; blocking_call()
    :: atomic { events_left > 0 -> events_left--; retreats = true; goto m_idle }
    :: goto find_work
    od;

m_idle:
    atomic {
        flag = retreats;
#ifndef WITHOUT_COUNT_BEFORE_RETREAT
        flag = flag && idle_count + 1 < PROCS;
#endif
        if
        :: flag -> runnable++; flag = false; retreats = false /* its local queue, of one G */
        :: !flag && retreats -> retreats = false; goto run_g
#ifndef WITHOUT_LAST_LOOK_UNDER_LOCK
        :: !flag && !retreats && runnable > 0 -> goto find_work
#endif
        :: else
        fi;
        if :: polls = polls_wanted :: polls = false /* the scheduler is quiet */ fi;
        polls = polls || lacks_poller;
#ifndef WITHOUT_INHERITING_THE_POLLER
        polls = polls || sleeper_polls[p];
#endif
        put_idle_p();
        if
        :: has_sleeper(p) && timers_are_watched(p) && (sleeper_polls[p] || !polls) ->
           p = NONE; polls = false; goto stop_m
        :: else
        fi;
        dismiss_sleeper(p);
        if :: other != NONE -> woken[other] = true; other = NONE :: else fi;
        sleeper[p] = self; sleeper_deadline[p] = earliest[p]; sleeper_polls[p] = polls;
        polling_count = polling_count + polls;
        wakes_at[self] = earliest[p];
        in_poller = in_poller + polls
    };
end_sleep:
    d_step {
        woken[self] || wakes_at[self] <= time || (polls && edge) ->
        flag = polls && edge; edge = edge && !flag;
        woken[self] = false; wakes_at[self] = NEVER; in_poller = in_poller - polls; polls = false
    };
    atomic {
        if
#ifdef WITHOUT_CHECK_FOR_DISMISSAL
        :: true ->
#else
        :: sleeper[p] == self ->
#endif
           dismiss_sleeper(p); other = NONE; take_idle_p(p, next_p[self])
        :: else
        fi;
        p = NONE
    };
    exchange(next_p[self], NONE, p);
    if /* netpoll_deliver */
    :: d_step { flag && p != NONE -> flag = false }; goto run_g
    :: !flag && p != NONE -> goto find_work
    :: flag && p == NONE -> sched_enqueue_global()
    :: else
    fi;

stop_m:
    atomic {
        assert(next_p[self] == NONE);
        if :: runnable > 0 -> take_idle_p(NONE, next_p[self]) :: else fi;
        in_idle_ms[self] = (next_p[self] == NONE);
        goto m_await_p
    };
finished:
    skip
}

init
{
    byte p, other = NONE, spare;
    bool flag;
    atomic {
        for (p : 0 .. PROCS - 1) { put_idle_p() };
        if :: polls_wanted = true :: skip fi
    };
    sched_enqueue_global();
    do
    :: d_step { events_left > 0 -> events_left-- };
       if
       :: sched_enqueue_global()
       :: d_step { time < 2 -> time++ }
       :: d_step { polls_wanted -> edge = true }
       :: skip
       fi
    :: break
    od;

    timeout;
    d_step {
        assert(runnable == 0 && idle_count == PROCS);
        assert(!polls_wanted || in_poller > 0);
        for (p : 0 .. PROCS - 1) {
            assert(earliest[p] == NEVER || (has_sleeper(p) && wakes_at[sleeper[p]] <= earliest[p]))
        };
        skip
    }
}
