#include "tracer.h"

#include <dlfcn.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

enum {
    PUSH_FLAGS = 0x9c,
    TRAP_FLAG = 0x100,
    FIRST_RESTART_CODE = 512
};

static pid_t child;
static bool may_exit, has_exited;
static pid_t at_mark[MARK_SENT + 1];

/* The one thread whose next stop is not ours to resume. */
static struct {
    pid_t thread;
    int status; /* 0 until it stops */
} awaited;

/* A signal that stopped the stepped thread, which it must get when it goes on. */
static struct {
    pid_t thread;
    int signal;
} owed;

static struct user_regs_struct registers_of(pid_t thread)
{
    struct user_regs_struct registers;
    OK(ptrace(PTRACE_GETREGS, thread, nullptr, &registers));
    return registers;
}

static unsigned long peek(pid_t thread, uintptr_t address)
{
    errno = 0;
    long word = ptrace(PTRACE_PEEKDATA, thread, address, nullptr);
    ZERO(errno);
    return word;
}

/* The signal that a stop is about to deliver, unless tracing itself caused it. */
static int signal_of(int status)
{
    return WSTOPSIG(status) == SIGTRAP || status >> 16 ? 0 : WSTOPSIG(status);
}

static int mark_of(pid_t thread, int status)
{
    siginfo_t info;
    if (status >> 8 != SIGTRAP || ptrace(PTRACE_GETSIGINFO, thread, nullptr, &info) != 0 ||
        info.si_code != SI_KERNEL)
        return 0;
    return (uint8_t)peek(thread, registers_of(thread).rip + MARK_BYTE);
}

static void resume(pid_t thread, int signal)
{
    CHECK(ptrace(PTRACE_CONT, thread, nullptr, (long)signal) == 0 || errno == ESRCH);
}

static void serve(pid_t thread, int status)
{
    if (!WIFSTOPPED(status)) {
        if (thread == child && (status || !may_exit))
            FAIL("the traced process ended with wait status %#x", status);
        has_exited |= thread == child;
    } else if (thread == awaited.thread) {
        awaited.status = status;
    } else {
        int mark = mark_of(thread, status);
        if (mark && mark != MARK_END)
            at_mark[mark] = thread;
        else
            resume(thread, signal_of(status));
    }
}

void serve_briefly(void)
{
    static const struct timespec moment = {.tv_nsec = MS / 4};
    sigset_t stops = only(SIGCHLD);
    int status;
    pid_t thread;
    while (!(thread = OK(waitpid(-1, &status, __WALL | WNOHANG))))
        if (sigtimedwait(&stops, nullptr, &moment) < 0)
            return;
    serve(thread, status);
}

pid_t trace_child(Body *body)
{
    Channel go = open_pipe();
    if ((child = OK(fork())) == 0) {
        get_byte(go.reader);
        body();
        _exit(EXIT_SUCCESS);
    }
    block(SIGCHLD);
    if (ptrace(PTRACE_SEIZE, child, nullptr, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL) != 0)
        skip("cannot trace a child");
    put_byte(go.writer, 'x');
    return child;
}

void finish_tracing(void)
{
    may_exit = true;
    while (!has_exited)
        serve_briefly();
}

bool is_at_mark(int mark)
{
    return at_mark[mark];
}

pid_t await_mark(int mark)
{
    while (!is_at_mark(mark))
        serve_briefly();
    pid_t thread = at_mark[mark];
    at_mark[mark] = 0;
    return thread;
}

static const char *status_of(pid_t thread)
{
    static char status[4096];
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/status", child, thread);
    CHECK(read_text(path, status, sizeof status));
    return status;
}

bool has_signal_pending(pid_t thread)
{
    return status_field(status_of(thread), "SigPnd", 16);
}

/* Returns the status of the thread's next stop, or 0 if it may fall asleep and does. */
static int await_stop(pid_t thread, bool may_sleep)
{
    awaited.thread = thread;
    awaited.status = 0;
    do
        serve_briefly();
    while (!awaited.status && !(may_sleep && strstr(status_of(thread), "State:\tS")));
    awaited.thread = 0;
    return awaited.status;
}

static int interrupt(pid_t thread)
{
    OK(ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr));
    return await_stop(thread, false);
}

void hold_asleep(pid_t thread)
{
    for (;;) {
        int signal = signal_of(interrupt(thread));
        struct user_regs_struct registers = registers_of(thread);
        long result = (long)registers.rax;
        if (!signal && (long)registers.orig_rax >= 0 &&
            (result == -EINTR || result <= -FIRST_RESTART_CODE))
            return;
        resume(thread, signal);
        serve_briefly();
    }
}

static int take_owed_signal(pid_t thread)
{
    if (thread != owed.thread)
        return 0;
    owed.thread = 0;
    return owed.signal;
}

/* The flag that makes a thread step is the tracer's. The kernel lets pushfq copy it, and after
 * iretq takes it for the program's own. */
static void hide_trap_flag(pid_t thread, uintptr_t old_pc)
{
    struct user_regs_struct registers = registers_of(thread);
    if (registers.rip == old_pc + 1 && (uint8_t)peek(thread, old_pc) == PUSH_FLAGS)
        OK(ptrace(PTRACE_POKEDATA, thread, registers.rsp,
                  peek(thread, registers.rsp) & ~TRAP_FLAG));
    if (registers.eflags & TRAP_FLAG) {
        registers.eflags &= ~TRAP_FLAG;
        OK(ptrace(PTRACE_SETREGS, thread, nullptr, &registers));
    }
}

StepResult step(pid_t thread)
{
    uintptr_t pc = registers_of(thread).rip;
    OK(ptrace(PTRACE_SINGLESTEP, thread, nullptr, (long)take_owed_signal(thread)));
    int status = await_stop(thread, true);
    if (!status)
        return ASLEEP;
    owed.thread = thread;
    owed.signal = signal_of(status);
    hide_trap_flag(thread, pc);
    return mark_of(thread, status) ? AT_MARK : owed.signal == SIGSYS ? TRAPPED : STEPPED;
}

void release(pid_t thread)
{
    resume(thread, take_owed_signal(thread));
}

/* The child was forked, so its libraries are where ours are. */
void describe_position(pid_t thread, char *text, size_t size)
{
    char *pc = (char *)registers_of(thread).rip;
    Dl_info object;
    if (dladdr(pc, &object))
        snprintf(text, size, "%s+%#tx", basename(object.dli_fname), pc - (char *)object.dli_fbase);
    else
        snprintf(text, size, "a stub at %p", pc);
}
