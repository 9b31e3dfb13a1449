/* What every behaviour test includes: cases, checks and helpers.
 *
 * A program holds named cases. `PROGRAM --list` names them, each with what the runtime must do,
 * and `PROGRAM CASE` runs one: it prints "ok", exits with 77 to skip, or fails. Each case has a
 * process and an empty working directory of its own, so cases share statics and clean nothing up.
 *
 * A hang is a failure too (the runner has the timeout), so time is only ever bounded from below.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#else
#include <stdatomic.h>
#endif

typedef void Body(void);

/* ---- Cases ---- */

typedef enum {
    WARM,        /* a thread has come and gone before the case begins, so the runtime is on */
    COLD,        /* the case makes the first thread, which must start the runtime */
    STAYS_NATIVE /* as COLD, but the runtime must decline */
} CaseKind;

void add_case(const char *name, CaseKind kind, Body *body);

#define CASE_OF_KIND(kind, name)                      \
    static void case_##name(void);                    \
    [[gnu::constructor]] static void add_##name(void) \
    {                                                 \
        add_case(#name, kind, case_##name);           \
    }                                                 \
    static void case_##name(void)
#define CASE(name) CASE_OF_KIND(WARM, name)
#define COLD_CASE(name) CASE_OF_KIND(COLD, name)
#define NATIVE_CASE(name) CASE_OF_KIND(STAYS_NATIVE, name)

[[noreturn]] void skip(const char *reason);
void skip_unless_root(void);

/* Executes the program again, for the same case, which can tell by was_restarted. */
[[noreturn]] void restart_case(void);
[[noreturn]] void restart_case_without_library(void);
bool was_restarted(void);

/* ---- Checks ---- */

/* Names the table row under test, for the message of a later failure. */
void now_checking(const char *row);
[[noreturn, gnu::format(printf, 3, 4)]] void fail_at(const char *file, int line, const char *format,
                                                     ...);

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))
#define CHECK_COMPARE(actual, relation, expected)                                       \
    ({                                                                                  \
        long actual_ = (long)(actual), expected_ = (long)(expected);                    \
        if (!(actual_ relation expected_))                                              \
            FAIL("%s is %ld, expected %s %ld", #actual, actual_, #relation, expected_); \
    })
#define CHECK_EQ(actual, expected) CHECK_COMPARE(actual, ==, expected)
#define CHECK_GE(actual, least) CHECK_COMPARE(actual, >=, least)
#define CHECK_LE(actual, most) CHECK_COMPARE(actual, <=, most)
#define CHECK_TEXT(actual, expected) \
    (strcmp(actual, expected) == 0 ? (void)0 : FAIL("\"%s\", expected \"%s\"", actual, expected))
/* For calls that return 0 or an error number. */
#define ZERO(call) CHECK_EQ(call, 0)
/* For calls that return -1 and set errno; OK yields the call's result. */
#define OK(call)                                    \
    ({                                              \
        long result_ = (long)(call);                \
        if (result_ == -1)                          \
            FAIL("%s: %s", #call, strerror(errno)); \
        result_;                                    \
    })
#define FAILS_WITH(error, call)                                                             \
    ({                                                                                      \
        long result_ = (long)(call);                                                        \
        if (result_ != -1 || errno != (error))                                              \
            FAIL("%s gave %ld (%s), expected %s", #call, result_, strerror(errno), #error); \
    })

#define PAGE 4096L
#define NOBODY 65534
#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* ---- Time ---- */

#define MS 1000000L
#define SECOND (1000 * MS)
enum {
    BRIEF_MS = 20,      /* a timeout that is meant to expire */
    FOREVER_MS = 600000 /* one that is not */
};

long clock_ns(clockid_t clock);
long now_ns(void);
struct timespec duration(long ms);
struct timespec deadline(clockid_t clock, long ms);
bool has_passed(clockid_t clock, struct timespec time);
void nap(long ms);
/* Computes, without blocking, until the calling thread has used `ms` more of CPU time. */
void burn_cpu(long ms);

#define AWAIT(condition) \
    while (!(condition)) \
    nap(1)
#define TAKES_AT_LEAST(ms, statement)           \
    ({                                          \
        long began_ = now_ns();                 \
        statement;                              \
        CHECK_GE(now_ns() - began_, (ms) * MS); \
    })

/* ---- Threads ---- */

typedef struct {
    int count;
    pthread_t *threads;
} Team;

pthread_t start(Body *body);
pthread_t start_with(const pthread_attr_t *attributes, Body *body);
/* Starts a thread and waits until it has blocked. No other thread may be busy. */
pthread_t start_blocked(Body *body);
void *join(pthread_t thread);
void in_thread(Body *body);
Team start_team(int count, Body *body);
void join_team(Team team);
void run_team(int count, Body *body);
void do_nothing(void);
void pause_forever(void);
/* The calling thread's stack, according to pthread_getattr_np. */
stack_t own_stack(void);
bool lies_in(const void *address, const void *base, size_t size);

/* Spinners loop without a call in the loop. start_spinners returns once all of them run. */
Team start_spinners(int count);
void stop_spinners(Team spinners);

/* Returns once every thread of the process but the caller is blocked. */
void wait_until_blocked(pid_t process);
int kernel_thread_count(void);
/* Calls `visit` with the /proc status text of each kernel thread; returns how many said true. */
int count_kernel_threads(pid_t process, bool (*visit)(const char *status));
long status_field(const char *status, const char *name, int base);

/* GMP_PROCS, or 0 in the native run. */
int preloaded_procs(void);
/* In a preloaded run, checks that threads made now are Gs, or that blocked ones hold no M. */
void check_new_threads_are_gs(void);
void check_threads_are_parked(void);

/* ---- Locks ---- */

enum {
    NORMAL_MUTEX,
    RECURSIVE_MUTEX,
    CHECKING_MUTEX,
    ADAPTIVE_MUTEX,
    INHERITING_MUTEX,
    RECURSIVE_INHERITING_MUTEX,
    CHECKING_INHERITING_MUTEX,
    ROBUST_MUTEX,
    RECURSIVE_ROBUST_MUTEX,
    ROBUST_INHERITING_MUTEX,
    MUTEX_KINDS
};

typedef struct {
    const char *name;
    int type, protocol, robustness;
} MutexKind;

extern const MutexKind mutex_kinds[MUTEX_KINDS];

void init_mutex(pthread_mutex_t *mutex, int kind, int sharing);
void init_condition(pthread_cond_t *condition, clockid_t clock, int sharing);
/* Adds 1, at times yielding between the load and the store, so that a broken lock loses counts. */
void increment_slowly(volatile long *counter);
/* A short round of locking, pipe traffic, sleeping and spinning among a few threads. */
void check_threads_cooperate(void);

/* ---- Processes ---- */

/* The child exits with 0 when `body` returns. */
pid_t start_child(Body *body);
int wait_status(pid_t child);
void join_child(pid_t child);
void in_child(Body *body);
void check_killed_by(int signal, pid_t child);
void *private_memory(size_t size);
/* Gives the page a protection key of its own and returns that, or skips the case. */
int guard_with_new_key(void *page);
/* Memory that stays shared across fork. */
void *shared_memory(size_t size);

/* ---- Signals ---- */

typedef void Handler(int signal, siginfo_t *info, void *context);

void handle(int signal, Handler *handler, int flags);
/* Installs a handler that records the signal for times_caught and last_catcher. */
void count_signal(int signal, int flags);
int times_caught(int signal);
pthread_t last_catcher(void);
sigset_t only(int signal);
void block(int signal);
void unblock(int signal);
void block_all_signals(void);
bool is_blocked(int signal);
bool is_pending(int signal);

/* ---- Descriptors ---- */

typedef struct {
    int reader, writer;
} Channel;

Channel open_pipe(void);
Channel open_fifo(void);
Channel open_two_way_fifo(void);
Channel open_socket_pair(int type);
Channel open_tcp_pair(void);
int listen_on_loopback(void);
int connect_to(int listener);
/* Makes an epoll instance that watches one descriptor. */
int epoll_on(int fd, unsigned events);
void put_byte(int fd, char byte);
char get_byte(int fd);
/* Writes until the next write would block, and returns how much that took. */
long fill(int fd);
void drain(int fd, long size);
void set_timeout(int fd, int option, long ms);
/* Reads a small file as a string; false if it cannot be read. */
bool read_text(const char *path, char *text, size_t size);

/* ---- System calls that pass through no library ---- */

/* Reports errors as syscall() does. */
long raw_syscall6(long number, long a, long b, long c, long d, long e, long f);
#define WORD(value) ((long)_Generic((value), nullptr_t: 0, default: (value)))
#define RAW_PADDED(number, a, b, c, d, e, f, ...) \
    raw_syscall6(number, WORD(a), WORD(b), WORD(c), WORD(d), WORD(e), WORD(f))
#define RAW(...) RAW_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* Adds a seccomp filter to the calling thread that answers one system call with `action`. */
void filter_syscall(int number, unsigned action);

#ifdef __cplusplus
}
#endif
