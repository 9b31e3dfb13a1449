/* The threads' folders in /proc, as the process itself sees them. Its task folder lists the Gs,
 * a G's comm is its name, and its other files are those of the M that stands for it.
 * Its fd folder leaves our descriptors out. */
#include "os/text.h"
#include "sys/fd.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>

/* A file that reads as the name. A write to it is recognised by its descriptor. */
static long open_thread_name(const struct g *g, const struct g *target, long flags)
{
    char line[G_NAME_BYTES + 2];
    struct text text = TEXT_IN(line);
    text_add_span(&text, span_of(target->name));
    text_add(&text, "\n");
    long fd = os_call(SYS_memfd_create, "comm", flags & O_CLOEXEC ? MFD_CLOEXEC : 0);
    if (fd >= 0)
        os_call(SYS_pwrite64, fd, line, text.length, 0);
    fd_note_facts(g, fd, (struct fd_facts){.kind = FD_THREAD_NAME, .named_tid = target->tid});
    return fd;
}

NOINLINE long procfs_write_name(struct g *g, const struct syscall *call, int32_t tid)
{
    char name[G_NAME_BYTES] = {};
    struct g *target = g_find(tid);
    if (!user_copy(name, (void *)call->arg[1], min_u64(call->arg[2], sizeof name - 1)))
        return -EFAULT;
    return target && thread_name_set(g, target, name) == 0 ? call->arg[2] : -ESRCH;
}

static bool is_list(int fd, enum fd_kind kind)
{
    const struct fd_record *record = fd_record_if_any(fd);
    return record && record->facts.kind == kind;
}

static const struct g *cut_tid(struct span *path)
{
    uint64_t tid;
    return span_number(span_cut(path, '/'), 10, &tid) && tid < G_TID_LIMIT ? g_find((int32_t)tid)
                                                                           : nullptr;
}

/* Returns the G whose folder the path is in, and leaves what follows that in *path. */
static const struct g *folder_owner(const struct g *g, struct span *path, enum fd_kind *list)
{
    if (!span_skip(path, "/proc/"))
        return cut_tid(path); /* relative to the task folder */
    struct span first = span_cut(path, '/');
    uint64_t number;
    if (span_is(first, "thread-self"))
        return g;
    if (!span_is(first, "self") && !(span_number(first, 10, &number) && number == (uint64_t)os_pid))
        return cut_tid(&first);
    struct span folder = span_cut(path, '/');
    if (!span_length(*path))
        *list = span_is(folder, "task") ? FD_TASK_LIST
                : span_is(folder, "fd") ? FD_FD_LIST
                                        : FD_UNKNOWN;
    return span_is(folder, "task") ? cut_tid(path) : nullptr;
}

static long read_own_link(const struct g *g, char *buffer, uint32_t size)
{
    char link[32];
    struct text text = TEXT_IN(link);
    text_add(&text, "%d/task/%d", os_pid, g->tid);
    size_t count = min_u64(text.length, size);
    return user_copy(buffer, link, count) ? (long)count : -EFAULT;
}

static NOINLINE long call_on_proc_path(struct g *g, const struct syscall *call, int index)
{
    char given[256], real_path[sizeof given + 32];
    long length = user_copy_string(given, (const char *)call->arg[index], sizeof given);
    struct span rest = {given, given + (length < 0 ? 0 : length)};
    bool opens = call->number == SYS_open || call->number == SYS_openat;
    enum fd_kind list = FD_UNKNOWN;
    const struct g *owner =
        length + 1 < (long)sizeof given ? folder_owner(g, &rest, &list) : nullptr;
    if (!owner) {
        long result = g_call(g, call);
        if (opens && list != FD_UNKNOWN)
            fd_note_facts(g, result, (struct fd_facts){.kind = list});
        return result;
    }
    if (opens && span_is(rest, "comm"))
        return open_thread_name(g, owner, call->arg[index + 1]);
    if (span_is(span_of(given), "/proc/thread-self") &&
        (call->number == SYS_readlink || call->number == SYS_readlinkat))
        return read_own_link(g, (char *)call->arg[index + 1], call->arg[index + 2]);

    struct syscall real = *call;
    struct text text = TEXT_IN(real_path);
    text_add(&text, "/proc/self/task/%d/",
             owner == g && g != all_gs.main ? g_m(g)->tid : (int)sys_real_tid(owner->tid));
    text_add_span(&text, rest);
    real.arg[index] = (long)real_path;
    return g_call(g, &real);
}

static bool starts_in_proc(long path)
{
    static const char prefix[sizeof(uint64_t)] = "/proc/";
    uint64_t start, wanted;
    __builtin_memcpy(&wanted, prefix, sizeof wanted);
    return user_load64((void *)path, &start) && (start ^ wanted) << 16 == 0; /* six bytes */
}

long sys_path(struct g *g, const struct syscall *call)
{
    return unlikely(starts_in_proc(call->arg[0])) ? call_on_proc_path(g, call, 0) : g_call(g, call);
}

long sys_path_at(struct g *g, const struct syscall *call)
{
    return unlikely(starts_in_proc(call->arg[1]) || is_list((int)call->arg[0], FD_TASK_LIST))
               ? call_on_proc_path(g, call, 1)
               : g_call(g, call);
}

/* The file offset is the place in the list: the two dots, then a G's index. */
static long list_gs(const struct syscall *call)
{
    enum {
        DOTS = 2,
        ENTRY_BYTES = 32
    };
    int fd = (int)call->arg[0];
    size_t filled = 0, room = (uint32_t)call->arg[2];
    uint32_t place = (uint32_t)os_call(SYS_lseek, fd, 0, SEEK_CUR);
    for (; filled + ENTRY_BYTES <= room; filled += ENTRY_BYTES) {
        struct dirent64 entry = {.d_ino = place + 1, .d_reclen = ENTRY_BYTES, .d_type = DT_DIR};
        uint32_t index = place - DOTS;
        const struct g *listed = place < DOTS ? nullptr : g_next_live(&index);
        if (place >= DOTS && !listed)
            break;
        text_add(&TEXT_IN(entry.d_name),
                 listed  ? "%d"
                 : place ? ".."
                         : ".",
                 listed ? listed->tid : 0);
        entry.d_off = place = listed ? index + DOTS : place + 1;
        if (!user_copy((char *)call->arg[1] + filled, &entry, ENTRY_BYTES))
            return -EFAULT;
    }
    os_call(SYS_lseek, fd, place, SEEK_SET);
    return room < ENTRY_BYTES ? -EINVAL : (long)filled;
}

/* The kernel has just written the entries, so they can be read and moved. */
static long drop_our_descriptors(char *entries, long bytes)
{
    long kept = 0;
    for (long at = 0, length; at < bytes; at += length) {
        const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
        uint64_t fd;
        length = entry->d_reclen;
        if (!span_number(span_of(entry->d_name), 10, &fd) || !fd_is_ours((int)fd)) {
            user_copy(entries + kept, entry, length);
            kept += length;
        }
    }
    return kept;
}

long sys_getdents(struct g *g, const struct syscall *call)
{
    int fd = (int)call->arg[0];
    if (is_list(fd, FD_TASK_LIST))
        return list_gs(call);
    for (;;) {
        long bytes = g_call(g, call);
        if (bytes <= 0 || !is_list(fd, FD_FD_LIST) ||
            (bytes = drop_our_descriptors((char *)call->arg[1], bytes)))
            return bytes;
    }
}
