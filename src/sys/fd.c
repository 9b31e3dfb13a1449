/* Facts about descriptors, and the calls that create and change them. */
#include "sys/fd.h"

#include "signal/signal.h"
#include "sys/line.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static RUN_STATE _Atomic uint32_t sharings;
static RUN_STATE _Atomic bool has_unseen_writes;

static uint32_t current_epoch(void)
{
    return load_relaxed(&sharings) + 1;
}

void fd_note_sharing(void)
{
    sharings++;
}

void fd_note_unseen_writes(void)
{
    if (!has_unseen_writes)
        has_unseen_writes = true;
}

bool fd_is_private(const struct fd_record *record)
{
    return record->facts.private_epoch == current_epoch();
}

bool fd_writes_are_seen(const struct fd_record *record)
{
    return fd_is_private(record) && !load_relaxed(&has_unseen_writes);
}

/* Locks the record if what was learned since `generation` may still be stored in it. */
static bool begin_update(struct fd_record *record, uint32_t generation)
{
    lock_take(&record->lock, RANK_FD);
    if (record->generation == generation && !record->closing)
        return true;
    lock_drop(&record->lock, RANK_FD);
    return false;
}

static enum fd_kind kind_of(int fd, mode_t mode)
{
    char settings[64];
    switch (mode & S_IFMT) {
    case S_IFSOCK:
        return FD_SOCKET;
    case S_IFIFO:
    case 0:
        return FD_NOWAIT;
    case S_IFCHR:
        return os_call(SYS_ioctl, fd, TCGETS, settings) == 0 ? FD_TERMINAL : FD_OTHER;
    default:
        return FD_FILE;
    }
}

NOINLINE enum fd_kind fd_learn_kind(int fd, struct fd_record *record)
{
    uint32_t generation = record->generation;
    struct statx status = {};
    uintptr_t lines[2] = {};
    /* fstat may wait for a file server, which may even be another G. */
    if (fd < 0 || os_call(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                          STATX_TYPE | STATX_INO, &status) != 0)
        return FD_UNKNOWN;
    enum fd_kind kind = kind_of(fd, status.stx_mode);
    bool is_line = (S_ISFIFO(status.stx_mode) || S_ISSOCK(status.stx_mode)) &&
                   line_recall(fd, status.stx_ino, lines);
    bool is_own_writer = S_ISFIFO(status.stx_mode) && !is_line &&
                         (os_call(SYS_fcntl, fd, F_GETFL) & O_ACCMODE) == O_RDWR;
    /* It may be a private pipe of ours, opened again through /proc. */
    if (S_ISFIFO(status.stx_mode) && !is_line && (fd > STDERR_FILENO || generation))
        fd_note_sharing();
    if (begin_update(record, generation)) {
        record->facts.kind = kind;
        record->facts.is_pipe = S_ISFIFO(status.stx_mode);
        record->facts.polls_truly = is_own_writer;
        record->facts.lines[READING] = lines[READING];
        record->facts.lines[WRITING] = lines[WRITING];
        lock_drop(&record->lock, RANK_FD);
    }
    return kind;
}

static uint64_t ask_timeout(int fd, enum direction direction)
{
    struct timeval value = {};
    socklen_t size = sizeof value;
    os_call(SYS_getsockopt, fd, SOL_SOCKET, direction == READING ? SO_RCVTIMEO : SO_SNDTIMEO,
            &value, &size);
    uint64_t timeout = time_from_timespec(&(struct timespec){value.tv_sec, value.tv_usec * 1000});
    return timeout ? timeout : NEVER;
}

struct fd_mode fd_mode(int fd, struct fd_record *record, enum direction direction)
{
    struct fd_facts *facts = &record->facts;
    uint32_t generation = record->generation;
    bool is_private = fd_is_private(record);
    bool knows_mode = is_private && facts->knows_mode;
    bool knows_timeout = is_private && facts->knows_timeout[direction];
    /* Reads the flags before the values that they vouch for. */
    atomic_thread_fence(memory_order_acquire);
    struct fd_mode mode = {facts->nonblocking, knows_timeout ? facts->timeout[direction] : NEVER};
    if (!knows_mode)
        mode.nonblocking = os_call(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK;
    bool asks_timeout = !knows_timeout && !mode.nonblocking && facts->kind == FD_SOCKET;
    if (asks_timeout)
        mode.timeout = ask_timeout(fd, direction);
    if (is_private && (!knows_mode || asks_timeout) && begin_update(record, generation)) {
        facts->nonblocking = mode.nonblocking;
        facts->timeout[direction] = mode.timeout;
        atomic_thread_fence(memory_order_release);
        facts->knows_mode = true;
        facts->knows_timeout[direction] |= asks_timeout;
        lock_drop(&record->lock, RANK_FD);
    }
    return mode;
}

void fd_note_facts(const struct g *g, long fd, struct fd_facts facts)
{
    struct fd_record *record = fd >= 0 && !g->has_own_files ? fd_record((int)fd) : nullptr;
    if (record && begin_update(record, record->generation)) {
        record->facts = facts;
        record->registered = 0;
        lock_drop(&record->lock, RANK_FD);
    }
}

long fd_read_and_learn(struct g *g, const struct syscall *call, struct fd_record *record)
{
    int fd = (int)call->arg[0];
    uint32_t generation = record->generation;
    if (fd_polls_ready(fd))
        return g_call(g, call);
    long result = g_blocking_call(g, call);
    if (result > 0 && begin_update(record, generation)) {
        record->facts.polls_truly = true;
        lock_drop(&record->lock, RANK_FD);
    }
    return result;
}

struct fd_facts fd_new_facts(enum fd_kind kind, bool nonblocking)
{
    return (struct fd_facts){.kind = kind,
                             .knows_mode = true,
                             .nonblocking = nonblocking,
                             .knows_timeout = {true, true},
                             .private_epoch = current_epoch(),
                             .timeout = {NEVER, NEVER}};
}

enum change {
    MODE_CHANGED,
    TIMEOUT_CHANGED,
    DUPLICATED,
    NO_LONGER_A_LINE,
    CANNOT_BE_EMULATED
};

/* Passes the result of the call that made the change through. */
static long note_change(int fd, enum change change, long result)
{
    struct fd_record *record = result >= 0 ? fd_record(fd) : nullptr;
    if (!record)
        return result;
    struct fd_facts *facts = &record->facts;
    lock_take(&record->lock, RANK_FD);
    store_relaxed(&record->generation, load_relaxed(&record->generation) + 1);
    if (change == MODE_CHANGED)
        facts->knows_mode = false;
    else if (change == TIMEOUT_CHANGED)
        facts->knows_timeout[READING] = facts->knows_timeout[WRITING] = false;
    else if (change == DUPLICATED)
        facts->private_epoch = 0;
    else if (change == NO_LONGER_A_LINE)
        facts->lines[READING] = facts->lines[WRITING] = 0;
    else
        facts->kind = FD_OTHER;
    lock_drop(&record->lock, RANK_FD);
    return result;
}

long fd_note_duplicated(int fd, long result)
{
    return note_change(fd, DUPLICATED, result);
}

void fd_note_bypass(const struct g *g, int fd)
{
    struct fd_record *record = fd_record_for(g, fd);
    if (!record)
        return;
    fd_kind(fd, record); /* which also finds a line that was made before the first thread */
    if (record->facts.lines[READING] || record->facts.lines[WRITING])
        note_change(fd, NO_LONGER_A_LINE, 0);
}

long sys_socket(struct g *g, const struct syscall *call)
{
    long fd = g_call(g, call);
    struct fd_facts facts = fd_new_facts(FD_SOCKET, call->arg[1] & SOCK_NONBLOCK);
    if (!facts.nonblocking) /* a client's first read is for a reply */
        facts.reads_to_defer = FIRST_READS_TO_DEFER;
    fd_note_facts(g, fd, facts);
    return fd;
}

long sys_shutdown(struct g *g, const struct syscall *call)
{
    fd_note_bypass(g, (int)call->arg[0]);
    return g_call(g, call);
}

long sys_io_submit(struct g *g, const struct syscall *call)
{
    fd_note_unseen_writes();
    return g_call(g, call);
}

long sys_pidfd_getfd(struct g *g, const struct syscall *call)
{
    fd_note_sharing();
    return g_call(g, call);
}

long sys_setsockopt(struct g *g, const struct syscall *call)
{
    int fd = (int)call->arg[0], option = (int)call->arg[2];
    uint32_t value;
    long result = g_call(g, call);
    if ((int)call->arg[1] != SOL_SOCKET)
        return result;
    if (option == SO_RCVLOWAT && user_load32((void *)call->arg[3], &value) && value != 1)
        return note_change(fd, CANNOT_BE_EMULATED, result);
    bool is_timeout = option == SO_RCVTIMEO_OLD || option == SO_SNDTIMEO_OLD ||
                      option == SO_RCVTIMEO_NEW || option == SO_SNDTIMEO_NEW;
    return is_timeout ? note_change(fd, TIMEOUT_CHANGED, result) : result;
}

/* ---- Settings ---- */

static long set_owning_thread(struct g *g, const struct syscall *call)
{
    struct f_owner_ex owner;
    struct g *target;
    if (!user_copy(&owner, (void *)call->arg[2], sizeof owner) || owner.type != F_OWNER_TID ||
        !(target = g_find(owner.pid)))
        return os_forward(call);
    /* F_SETSIG may choose any signal later, so the M follows all of the G's mask. */
    struct m *m = signal_aim(g, target,
                             ~(CAUGHT_SIGNALS | SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGINT) |
                               SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGPIPE)));
    if (!m)
        return -ENOMEM;
    owner.pid = m->tid;
    return os_call(SYS_fcntl, call->arg[0], F_SETOWN_EX, &owner);
}

static long get_owning_thread(const struct syscall *call)
{
    long result = os_forward(call);
    struct f_owner_ex *owner = (struct f_owner_ex *)call->arg[2];
    FOR_EACH_M (m) {
        const struct g *pinned = m->pinned_g;
        if (result == 0 && pinned && owner->type == F_OWNER_TID && owner->pid == m->tid)
            owner->pid = pinned->tid;
    }
    return result;
}

long sys_fcntl(struct g *g, const struct syscall *call)
{
    int fd = (int)call->arg[0];
    if (fd_is_ours(fd))
        return -EBADF;
    switch ((int)call->arg[1]) {
    case F_GETFD:
    case F_SETFD:
    case F_GETFL:
        return os_forward(call);
    case F_SETFL:
        if (call->arg[2] & (O_ASYNC | O_DIRECT))
            note_change(fd, NO_LONGER_A_LINE, 0);
        return note_change(fd, MODE_CHANGED, os_forward(call));
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        return sys_dup(g, call);
    case F_SETLKW:
    case F_OFD_SETLKW:
        return sys_lock_range(g, call);
    case F_SETOWN_EX:
        return set_owning_thread(g, call);
    case F_GETOWN_EX:
        return get_owning_thread(call);
    default:
        return g_call(g, call);
    }
}

long sys_ioctl(struct g *g, const struct syscall *call)
{
    int fd = (int)call->arg[0];
    uint32_t request = (uint32_t)call->arg[1];
    if (request == FIONBIO)
        return note_change(fd, MODE_CHANGED, os_forward(call));
    /* A try may then block in a page fault that only another G can serve. */
    if (request == UFFDIO_REGISTER && netpoll_parks())
        netpoll_stop_parking(g_m(g));
    if (request == FIOASYNC)
        return note_change(fd, NO_LONGER_A_LINE, os_forward(call));
    if (request == FIONREAD || _IOC_TYPE(request) != 'T')
        return g_call(g, call);
    return sys_terminal_call(g, call);
}
