#include "threads.h"

#include "../common/cli.h"
#include "../compare/clock.h"

#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

/* A thread in an uninterruptible sleep does not stop, and the others must not wait for it. */
constexpr double STOP_PATIENCE_SECONDS = 1.0;

struct thread {
    pid_t tid, own_tid;
    bool seized, has_registers;
    int signal; /* that it was about to take */
    struct registers registers;
};

static pid_t process;
static struct thread *threads;
static size_t thread_count;
static sigset_t usual_mask;

/* The first line of the thread's FILE in /proc that starts with PREFIX, valid until the next
 * call; "" if there is none. */
static const char *proc_line(pid_t tid, const char *file, const char *prefix)
{
    static char line[512];
    char *path = format_string("/proc/%d/task/%d/%s", process, tid, file);
    FILE *in = fopen(path, "r");
    bool found = false;
    while (in && !found && fgets(line, sizeof line, in))
        found = strncmp(line, prefix, strlen(prefix)) == 0;
    if (in)
        fclose(in);
    free(path);
    return found ? line : "";
}

/* The last number on that line of the thread's status, or 0. */
static pid_t status_number(pid_t tid, const char *key)
{
    const char *last = strrchr(proc_line(tid, "status", key), '\t');
    return last ? (pid_t)strtol(last, nullptr, 10) : 0;
}

/* For a sleeping thread the line is: the call's number and six arguments, sp, pc. */
static bool read_sleeper(struct thread *thread)
{
    unsigned long sp, pc;
    /* NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel's numbers fit */
    if (sscanf(proc_line(thread->tid, "syscall", ""), "%*d %*x %*x %*x %*x %*x %*x %lx %lx", &sp,
               &pc) != 2)
        return false;
    thread->registers = registers_of_suspended(sp);
    thread->registers.values[REG_RIP] = (greg_t)pc;
    return thread->has_registers = true;
}

static void interrupt(struct thread *thread)
{
    thread->seized = ptrace(PTRACE_SEIZE, thread->tid, 0, 0) == 0;
    if (thread->seized) {
        ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
        return;
    }
    int error = errno;
    const char *state = proc_line(thread->tid, "status", "State:");
    if (!*state || strstr(state, "zombie") || strstr(state, "dead"))
        return;
    pid_t tracer = status_number(thread->tid, "TracerPid:");
    threads_resume();
    if (tracer)
        errx(EXIT_FAILURE, "process %d is being traced by process %d; in gdb, use 'info gs'",
             process, tracer);
    errx(EXIT_FAILURE, "cannot attach to process %d: %s", process, strerror(error));
}

/* The thread may have entered a call just before the stop. Most calls restart by themselves;
 * this makes the rest do so too, unless a signal handler is due. */
static void undo_eintr(pid_t tid, struct user_regs_struct *regs)
{
    long call = (long)regs->orig_rax;
    if (call < 0 || call == SYS_close || (long)regs->rax != -EINTR)
        return;
    regs->rax = (unsigned long)-ERESTARTNOHAND;
    ptrace(PTRACE_SETREGS, tid, 0, regs);
}

static void await_stop(struct thread *thread, double deadline)
{
    /* WNOWAIT leaves a signal with the thread, so that it is delivered even if we are killed. */
    siginfo_t stop = {};
    while (waitid(P_PID, thread->tid, &stop, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) ==
               0 &&
           !stop.si_pid && clock_seconds() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = 20 * MICROSECOND}, nullptr);
    struct user_regs_struct r;
    if (!stop.si_pid || ptrace(PTRACE_GETREGS, thread->tid, 0, &r) != 0)
        return;
    if (stop.si_status >> 8 != PTRACE_EVENT_STOP)
        thread->signal = stop.si_status;
    if (thread->signal || (stop.si_status & 0xff) == SIGTRAP) /* not stopped by job control */
        undo_eintr(thread->tid, &r);
    thread->registers =
        (struct registers){.values = {r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rdi,
                                      r.rsi, r.rbp, r.rbx, r.rdx, r.rax, r.rcx, r.rsp, r.rip}};
    thread->has_registers = true;
}

static int compare_tids(const void *a, const void *b)
{
    return ((const struct thread *)a)->tid - ((const struct thread *)b)->tid;
}

/* Adds the threads that are not in the list yet. */
static void list_threads(void)
{
    char *path = format_string("/proc/%d/task", process);
    DIR *folder = opendir(path);
    size_t known = thread_count;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct thread thread = {.tid = (pid_t)strtol(entry->d_name, nullptr, 10)};
        if (!thread.tid || lfind(&thread, threads, &known, sizeof thread, compare_tids))
            continue;
        thread.own_tid = status_number(thread.tid, "NSpid:");
        if (!thread.own_tid)
            thread.own_tid = thread.tid;
        threads = allocated(reallocarray(threads, thread_count + 1, sizeof thread));
        threads[thread_count++] = thread;
    }
    if (folder)
        closedir(folder);
    free(path);
}

void threads_stop(pid_t pid, bool (*is_in_program_call)(pid_t own_tid))
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &usual_mask);
    process = pid;
    double deadline = clock_seconds() + STOP_PATIENCE_SECONDS;
    /* A thread may start another before it stops. */
    size_t done;
    do {
        done = thread_count;
        list_threads();
        for (size_t i = done; i < thread_count; i++)
            if (!is_in_program_call(threads[i].own_tid) || !read_sleeper(&threads[i]))
                interrupt(&threads[i]);
        for (size_t i = done; i < thread_count; i++)
            if (threads[i].seized)
                await_stop(&threads[i], deadline);
    } while (done < thread_count && clock_seconds() < deadline);
}

void threads_resume(void)
{
    for (size_t i = 0; i < thread_count; i++) {
        if (threads[i].seized && !threads[i].has_registers)
            await_stop(&threads[i], 0);
        if (threads[i].seized)
            ptrace(PTRACE_DETACH, threads[i].tid, 0, (long)threads[i].signal);
    }
    sigprocmask(SIG_SETMASK, &usual_mask, nullptr);
}

const struct registers *threads_registers(pid_t own_tid)
{
    for (size_t i = 0; i < thread_count; i++)
        if (threads[i].own_tid == own_tid && threads[i].has_registers)
            return &threads[i].registers;
    return nullptr;
}
