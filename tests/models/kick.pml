/* Kicks (sched/kick.c; try_call; g_interrupt; preempt in watch.c; cpu_blocking_syscall).
 * An M sleeps in the poller until it has news. Then its G makes a call that ends by itself, and one
 * that only a signal for the G ends, while another M kicks it too. The M must never sleep through its
 * news or the signal, and a kick must land only in the call that it was meant for. A SIGURG of the
 * program's may merge with a kick; it may disturb a call, but nothing may hang. */
#include "common.pml"

#define KICKED 1
#define FOR_G 2
#define IDLE 4
#define ABORTED 8
#define SEQUENCE 16
#define IN_CALL (FOR_G | IDLE)

mtype = { SUCCESS, EINTR, NEVER_BEGAN, OUTSIDE, ABOUT_TO_CALL, IN_KERNEL };

byte call_state;
bool woken, news, attention, has_g;

bool signal_pending, in_handler; /* the kernel merges pending SIGURGs */
mtype place = OUTSIDE;
bool kick_is_meant, program_sent_one;

/* Sets `ok`, and forgets `seen` so that equal states look equal. */
inline m_kick()
{
    d_step {
#ifdef WITHOUT_CAS_IN_KICK
        ok = true;
#else
        ok = (call_state == seen);
#endif
        call_state = (ok -> call_state | KICKED : call_state);
        kick_is_meant = kick_is_meant || (ok && seen & IN_CALL);
        sends = ok && !(seen & KICKED);
        seen = 0
    };
    d_step { signal_pending = signal_pending || sends; sends = false }
}

inline m_enter_call(kind)
{
    d_step {
#ifndef WITHOUT_WAIT_FOR_THE_KICK
        !(call_state & KICKED);
#endif
        assert(call_state < 256 - SEQUENCE);
        call_state = (call_state + SEQUENCE) | kind;
        kick_is_meant = false
    }
}

inline cpu_blocking_syscall(ends_by_itself)
{
    d_step { result = NEVER_BEGAN; place = (call_state & ABORTED -> OUTSIDE : ABOUT_TO_CALL) };
    if
    :: d_step { place == ABOUT_TO_CALL -> place = IN_KERNEL };
       if
       :: d_step { ends_by_itself -> result = SUCCESS; place = OUTSIDE }
       :: d_step { signal_pending -> result = EINTR; place = OUTSIDE };
          assert(kick_is_meant || program_sent_one);
          !signal_pending /* the handler runs on the way out of the kernel */
       fi
    :: place == OUTSIDE
    fi
}

inline m_leave_call()
{
    call_state = call_state & ~IN_CALL;
    if
    :: call_state & (ABORTED | KICKED) ->
       d_step { kicked = (call_state & ABORTED) != 0; call_state = call_state & ~ABORTED }
    :: else -> kicked = false
    fi
}

inline m_sleep_in_call()
{
    m_enter_call(IDLE);
    if
#ifndef WITHOUT_LOOK_AT_WOKEN
    :: woken
#endif
    :: else -> cpu_blocking_syscall(false)
    fi;
    m_leave_call();
    woken = false
}

inline g_call(ends)
{
    do
    :: m_enter_call(FOR_G);
       if
       :: attention -> result = NEVER_BEGAN
       :: else -> cpu_blocking_syscall(ends)
       fi;
       m_leave_call();
       assert(result != EINTR || kicked || program_sent_one);
       if :: result == SUCCESS || attention -> break :: else fi
    od
}

active proctype m() provided (!in_handler)
{
    mtype result;
    bool kicked;
    do :: news -> break :: else -> m_sleep_in_call() od;
    has_g = true;
    g_call(true);
    g_call(false)
}

/* m_kick_landed, which stops the M wherever it is. */
active proctype handler()
{
    byte state;
end:
    do
    :: d_step { signal_pending && place != IN_KERNEL -> signal_pending = false; in_handler = true };
       d_step { state = call_state; call_state = call_state & ~KICKED };
       if
       :: state & KICKED && state & IN_CALL ->
#ifndef WITHOUT_ABORTED_BIT
          call_state = call_state | ABORTED;
#endif
#ifndef WITHOUT_ABORT_BEFORE_THE_CALL
          place = OUTSIDE;
#endif
       :: else
       fi;
       d_step { in_handler = false; state = 0 }
    od
}

inline kick_while(wanted)
{
    do
    :: atomic { seen = call_state; ok = false };
       if
       :: wanted -> m_kick(); if :: ok -> break :: else fi
       :: atomic { !(wanted) -> seen = 0; break }
       fi
    od;
    ok = false
}

/* m_wake, then g_interrupt. */
active proctype waker()
{
    byte seen;
    bool ok, sends;
    news = true;
    woken = true;
    kick_while(seen & IDLE);
    attention = true;
    kick_while(has_g)
}

/* Sysmon preempts, another M makes a request, or the program sends its signal. */
active proctype rival()
{
    byte seen;
    bool ok, sends;
    if
    :: d_step { !(call_state & IN_CALL) -> seen = call_state }; m_kick(); ok = false
    :: kick_while(true)
    :: d_step { program_sent_one = true; signal_pending = true }
    fi
}
