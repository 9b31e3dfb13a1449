#include "sys/line.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    MAX_PIECE_BYTES = 256 << 10,
    YIELDS_FOR_READER = 3,
    REMEMBERED_FDS = 4096
};
/* A reader with longer bursts is better left to another P. */
#define BRIEF_READER (2 * BURST_WORTH_SHARING)

/* ---- Which descriptors are the ends of a line ---- */

static _Atomic uint64_t pairs_made;
static struct {
    uint64_t inode;
    uintptr_t lines[2];
    bool is_socket;
} remembered[REMEMBERED_FDS];

/* A line's name is its key in the wait table: no address, and with a cache line of buckets for each
 * pair. A pair of sockets is a line in each direction. */
static bool name_lines(const struct syscall *call, uintptr_t lines[2][2])
{
    bool is_socket = call->number == SYS_socketpair;
    int type = call->number == SYS_pipe ? 0 : (int)call->arg[1] & ~(O_NONBLOCK | O_CLOEXEC);
    if (is_socket ? (int)call->arg[0] != AF_UNIX || type != SOCK_STREAM : type)
        return false;
    uintptr_t first = UINT64_C(1) << 63 | pairs_made++ * 64;
    lines[0][READING] = lines[1][WRITING] = first;
    lines[0][WRITING] = lines[1][READING] = is_socket ? first + sizeof(struct bucket) : 0;
    return true;
}

long sys_pipe(struct g *g, const struct syscall *call)
{
    bool is_socket = call->number == SYS_socketpair;
    uintptr_t lines[2][2] = {};
    int fds[2];
    long result = g_call(g, call);
    if (result != 0 || !user_copy(fds, (void *)call->arg[is_socket ? 3 : 0], sizeof fds))
        return result;
    name_lines(call, lines);
    for (size_t end = 0; end < COUNT_OF(fds); end++) {
        struct fd_facts facts = fd_new_facts(is_socket ? FD_SOCKET : FD_NOWAIT,
                                             call->number != SYS_pipe && call->arg[1] & O_NONBLOCK);
        facts.is_pipe = !is_socket;
        facts.polls_truly = !is_socket && end == 0;
        facts.lines[READING] = lines[end][READING];
        facts.lines[WRITING] = lines[end][WRITING];
        fd_note_facts(g, fds[end], facts);
    }
    return 0;
}

void line_remember(const struct syscall *call, const int fds[2])
{
    bool is_socket = call->number == SYS_socketpair;
    uintptr_t lines[2][2];
    struct stat status = {};
    /* A program that has made so many may never make a thread. */
    if (load_relaxed(&pairs_made) >= REMEMBERED_FDS || !name_lines(call, lines))
        return;
    for (size_t end = 0; end < 2 && fds[end] < REMEMBERED_FDS; end++) {
        if ((end == 0 || is_socket) && os_call(SYS_fstat, fds[end], &status) != 0)
            return;
        remembered[fds[end]] = (typeof(*remembered)){
            status.st_ino, {lines[end][READING], lines[end][WRITING]}, is_socket};
    }
}

bool line_recall(int fd, uint64_t inode, uintptr_t lines[2])
{
    if (fd >= REMEMBERED_FDS || !inode || remembered[fd].inode != inode)
        return false;
    /* Both ends of a pipe have one inode. */
    int access = remembered[fd].is_socket        ? O_RDWR
                 : remembered[fd].lines[READING] ? O_RDONLY
                                                 : O_WRONLY;
    if ((os_call(SYS_fcntl, fd, F_GETFL) & (O_ACCMODE | O_ASYNC | O_DIRECT)) != access)
        return false;
    lines[READING] = remembered[fd].lines[READING];
    lines[WRITING] = remembered[fd].lines[WRITING];
    return true;
}

/* ---- Reading ---- */

static bool is_plain(const struct syscall *call, const struct fd_record *record, int harmless_flags)
{
    const long *arg = call->arg;
    if (call->number == SYS_recvfrom || call->number == SYS_sendto)
        return record->facts.kind == FD_SOCKET && !((int)arg[3] & ~harmless_flags) && !arg[4] &&
               arg[2] > 0;
    return (call->number == SYS_read || call->number == SYS_write) && arg[2] > 0;
}

bool offer_prepare(struct offer *offer, const struct syscall *call, struct fd_record *record)
{
    offer->generation = load_acquire(&record->generation);
    if (!(offer->line = record->facts.lines[READING]) || !is_plain(call, record, 0))
        return false;
    offer->record = record;
    offer->fd = (int)call->arg[0];
    offer->rights = cpu_access_rights();
    offer->found_empty = false;
    offer->buffer = (void *)call->arg[1];
    offer->size = min_u64(call->arg[2], MAX_PIECE_BYTES);
    offer->received = 0;
    return true;
}

void offer_post(struct g *g, struct offer *offer)
{
    struct bucket *bucket = bucket_lock(offer->line);
    bucket_add(bucket, offer->line, &offer->waiter, g, ANY_BITSET);
    bucket_unlock(bucket);
}

size_t offer_withdraw(struct offer *offer)
{
    return waiter_withdraw(&offer->waiter) ? 0 : offer->received;
}

/* ---- Writing ---- */

/* Whether the reader would still have to wait. `record` is the writer's. */
static bool is_empty(struct fd_record *record, const struct offer *offer)
{
    uint32_t ended = load_acquire(&record->writes_ended), begun = record->writes_begun;
    bool is_same_file = offer->record->generation == offer->generation;
    if (likely(is_same_file && offer->found_empty && record->facts.empty_after == begun + 1 &&
               fd_writes_are_seen(record) && fd_writes_are_seen(offer->record)))
        return true;
    if (!is_same_file || fd_polls_ready(offer->fd) ||
        offer->record->generation != offer->generation)
        return false;
    if (ended == begun)
        record->facts.empty_after = begun + 1;
    return true;
}

struct gift {
    struct fd_record *record;
    uintptr_t line;
    uint32_t generation;
    const char *data;
    size_t size, least; /* the smallest piece that may be given */
};

/* Why nothing was given. */
enum {
    UNFIT = 0,
    NOBODY_WAITS = -1,
    NOT_EMPTY = -2 /* the reader has been woken to read what is in the kernel */
};

static long fill(struct g *g, struct bucket *bucket, struct offer *offer, const struct gift *gift)
{
    const struct g *reader = offer->waiter.g;
    long size = (long)min_u64(gift->size, offer->size);
    if (unlikely((size_t)size < gift->least || load_relaxed(&reader->cancel_requested) ||
                 load_relaxed(&reader->cpu.attention) & ATTEND_SIGNAL ||
                 offer->rights != cpu_access_rights()))
        return UNFIT;
    if (unlikely(!is_empty(gift->record, offer))) {
        offer->record->facts.reads_to_defer = 0;
        size = NOT_EMPTY;
    } else if (likely(user_copy(offer->buffer, gift->data, size))) {
        offer->received = size;
    } else {
        return UNFIT;
    }
    bucket_wake_one(g, bucket, &offer->waiter, true);
    return size;
}

/* Returns how many bytes the oldest offer took, or why none. */
static long serve(struct g *g, const struct gift *gift)
{
    struct bucket *bucket = bucket_lock(gift->line);
    struct offer *offer = (struct offer *)bucket_oldest(bucket, gift->line);
    const struct g *reader = offer ? offer->waiter.g : nullptr;
    long given = offer ? fill(g, bucket, offer, gift) : NOBODY_WAITS;
    bucket_unlock(bucket);
    if (given <= 0)
        return given;
    /* A G that writes again and again without waiting needs its readers back at once. */
    bool streams = g->wakes_at_last_gift == g->wakes;
    g->wakes_at_last_gift = g->wakes;
    if (streams && load_relaxed(&reader->burst) < BRIEF_READER)
        g_yield_to_next(g);
    else
        sched_share(g_m(g), g);
    return given;
}

static size_t give(struct g *g, const struct gift *gift)
{
    struct fd_facts *facts = &gift->record->facts;
    long given;
    for (int yields = YIELDS_FOR_READER; (given = serve(g, gift)) < 0; yields--) {
        facts->reader_is_near |= given == NOT_EMPTY;
        if (!facts->reader_is_near || !yields || !g_yield(g) || g_m(g)->is_pinned ||
            load_relaxed(&gift->record->generation) != gift->generation)
            break;
    }
    facts->reader_is_near = given > 0;
    return given > 0 ? given : 0;
}

size_t line_give(struct g *g, const struct syscall *call, struct fd_record *record)
{
    size_t size = min_u64(call->arg[2], MAX_TRANSFER);
    uint32_t generation = load_acquire(&record->generation);
    struct gift gift = {.record = record,
                        .line = record->facts.lines[WRITING],
                        .generation = generation,
                        .data = (const char *)call->arg[1],
                        .size = size,
                        .least = size < LINE_DIVISIBLE_BYTES ? size : PAGE_BYTES};
    if (!gift.line || !is_plain(call, record, MSG_NOSIGNAL | MSG_DONTWAIT | MSG_MORE) ||
        !fd_may_park(g))
        return 0;
    for (size_t piece; (piece = give(g, &gift));) {
        gift.data += piece;
        gift.size -= piece;
        gift.least = min_u64(gift.least, gift.size);
        if (likely(!gift.size) || g_interrupted(g) || record->generation != generation)
            break;
    }
    return size - gift.size;
}
