/* Finding out whether the runtime can be right in this process. */
#include "os/files.h"
#include "os/syscall.h"
#include "sys/runtime.h"
#include "sys/stacks.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/single_threaded.h>

/* Weak, so each is nullptr unless its sanitizer is in the process. */
[[gnu::weak, gnu::visibility("default")]] extern void __asan_init(void);
[[gnu::weak, gnu::visibility("default")]] extern void __tsan_init(void);
[[gnu::weak, gnu::visibility("default")]] extern void __msan_init(void);
[[gnu::weak, gnu::visibility("default")]] extern void __lsan_do_leak_check(void);

struct process_status {
    bool known;
    uint64_t threads, seccomp, filters, locked_memory;
};

static struct process_status status_at_load;
static struct {
    uintptr_t start, end, generic_syscall;
} libc;

static bool parse_status(struct span line, void *context)
{
    struct process_status *status = context;
    struct span key = span_cut(&line, ':');
    uint64_t *field = span_is(key, "Threads")           ? &status->threads
                      : span_is(key, "Seccomp")         ? &status->seccomp
                      : span_is(key, "Seccomp_filters") ? &status->filters
                      : span_is(key, "VmLck")           ? &status->locked_memory
                                                        : nullptr;
    line = span_trim(line);
    if (field)
        span_number(span_cut(&line, ' '), 10, field);
    return field != &status->filters;
}

static struct process_status read_status(void)
{
    struct process_status status = {};
    status.known = os_read_lines("/proc/self/status", parse_status, &status);
    return status;
}

void suitability_note_load(void)
{
    status_at_load = read_status();
}

static bool has_go_note(const struct dl_phdr_info *object, const ElfW(Phdr) * segment)
{
    uintptr_t at = object->dlpi_addr + segment->p_vaddr, end = at + segment->p_memsz;
    while (at + sizeof(ElfW(Nhdr)) <= end && segment->p_align <= 4) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
        if (note->n_namesz == 4 && span_is(span_of((const char *)(note + 1)), "Go"))
            return true;
        at += sizeof *note + round_up(note->n_namesz, 4) + round_up(note->n_descsz, 4);
    }
    return false;
}

/* Notes where libc's code is. Returns true, which ends the walk, at an object that Go made. */
static int inspect_object(struct dl_phdr_info *object, size_t, void *)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_NOTE && has_go_note(object, segment))
            return true;
        if (segment->p_type == PT_LOAD && libc.generic_syscall - start < segment->p_memsz) {
            libc.start = start;
            libc.end = start + segment->p_memsz;
        }
    }
    return false;
}

static bool has_go_runtime(void)
{
    libc.generic_syscall = (uintptr_t)dlvsym(RTLD_NEXT, "syscall", "GLIBC_2.2.5");
    return dl_iterate_phdr(inspect_object, nullptr);
}

bool is_libc_wrapper(uintptr_t pc)
{
    enum {
        SYSCALL_FUNCTION_BYTES = 48
    };
    return pc >= libc.start && pc < libc.end && pc - libc.generic_syscall > SYSCALL_FUNCTION_BYTES;
}

const char *why_stay_native(bool is_fresh_child)
{
    static const char *const filtered = "the program has installed a seccomp filter";
    /* First, since under a filter any call that follows may be fatal. */
    if (prehistory.installed_filter)
        return filtered;
    struct process_status status = read_status();
    if (status.known && status_at_load.known &&
        (status.seccomp != status_at_load.seccomp || status.filters != status_at_load.filters))
        return filtered;
    if (status.known ? status.threads != 1 : !__libc_single_threaded && !is_fresh_child)
        return "kernel threads exist already";
    if (prehistory.is_tracing)
        return "the program is tracing another with ptrace";
    if (__asan_init || __tsan_init || __msan_init || __lsan_do_leak_check)
        return "a sanitizer is in the process";
    /* The parent has looked, and one of its threads may have taken the loader's lock with it. */
    if (!is_fresh_child && has_go_runtime())
        return "the Go runtime is in the process";
    const char *reason = cpu_init();
    if (reason)
        return reason;
    if (cpu_has_thread_state_in_use())
        return "the program uses AMX";
    if (m_set_dispatch(true) != 0 || m_set_dispatch(false) != 0)
        return "system call dispatch is refused (it needs Linux 5.11, and a sandbox that allows "
               "it)";
    if (os_call(SYS_epoll_pwait2, -1, &(struct epoll_event){}, 1) != -EBADF)
        return "epoll_pwait2 is refused";
    if (status.locked_memory)
        stacks_disable();
    return nullptr;
}
