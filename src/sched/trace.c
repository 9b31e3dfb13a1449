#include "sched/trace.h"

#include "os/files.h"
#include "os/log.h"
#include "os/memory.h"
#include "os/syscall.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

enum {
    TOTAL_EVENTS = 1 << 19,
    EVENTS_OF_RELIEF_P = 1 << 10
};

struct event {
    uint64_t cycles;
    uint32_t g_index;
    enum trace_kind kind;
    enum wait_reason reason;
    char name[G_NAME_BYTES];
};

struct track {
    _Atomic uint64_t count;
    struct event *events;
    uint64_t capacity;
} CACHE_ALIGNED;

bool tracing;
static char path[PATH_MAX];
static int loaded_in; /* the pid; a forked child has another */

static RUN_STATE struct {
    struct track *tracks; /* see track_of */
    uint64_t origin;
} timeline;

void trace_configure(void)
{
    const char *value = secure_getenv("GMP_TRACE");
    struct span wanted = span_trim(span_of(value ? value : ""));
    if (!span_length(wanted))
        return;
    os_absolute_path(&TEXT_IN(path), wanted);
    loaded_in = (int)os_call(SYS_getpid);
}

static long open_for_writing(const char *name)
{
    return os_call(SYS_openat, AT_FDCWD, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
}

/* The file goes to the first process that starts a runtime while nobody else is tracing to it.
 * A forked child, or a program that the tracing one runs, writes FILE.PID. */
static long open_timeline(void)
{
    long fd = os_pid == loaded_in ? open_for_writing(path) : -EWOULDBLOCK;
    if (fd >= 0 && os_call(SYS_flock, fd, LOCK_EX | LOCK_NB) == -EWOULDBLOCK) {
        os_call(SYS_close, fd);
        fd = -EWOULDBLOCK;
    }
    if (fd == -EWOULDBLOCK) {
        char own_path[PATH_MAX + 16];
        struct text text = TEXT_IN(own_path);
        text_add_span(&text, span_of(path));
        text_add(&text, ".%d", os_pid);
        fd = open_for_writing(own_path);
    }
    return fd;
}

void trace_start(void)
{
    tracing = false;
    if (!path[0])
        return;
    long fd = open_timeline();
    uint32_t tracks = sched.gomaxprocs + 1;
    uint64_t capacity = TOTAL_EVENTS / tracks;
    timeline.origin = cpu_cycles();
    timeline.tracks = os_allocate((tracks + MAX_RELIEF_PS) * sizeof(struct track));
    struct event *events = os_allocate(TOTAL_EVENTS * sizeof *events);
    if (!os_own(OWN_TRACE, fd) || !timeline.tracks || !events) {
        os_log("GMP_TRACE: cannot trace to %s: %s", path,
               strerrordesc_np(fd < 0 ? (int)-fd : ENOMEM));
        return;
    }
    os_call(SYS_ftruncate, os_own_fds[OWN_TRACE], 0);
    for (uint32_t i = 0; i < tracks; i++)
        timeline.tracks[i] = (struct track){.events = events + i * capacity, .capacity = capacity};
    tracing = true;
}

/* The track of the Ms without a P lies between the usual Ps' and the relief Ps'. */
static uint32_t track_of(uint32_t p_id)
{
    return p_id + (p_id >= sched.gomaxprocs);
}

void trace_add_track(uint32_t p_id)
{
    struct track *track = tracing ? &timeline.tracks[track_of(p_id)] : nullptr;
    if (track && !track->events &&
        (track->events = os_allocate(EVENTS_OF_RELIEF_P * sizeof *track->events)))
        track->capacity = EVENTS_OF_RELIEF_P;
}

NOINLINE void trace_record(const struct p *p, enum trace_kind kind, const struct g *g)
{
    struct track *track = &timeline.tracks[p ? track_of(p->id) : sched.gomaxprocs];
    if (!track->capacity)
        return;
    struct event *event = &track->events[track->count++ % track->capacity];
    *event = (struct event){cpu_cycles(), g->index, kind,
                            g->status == G_RUNNING ? WAIT_NONE : g->wait_reason, ""};
    memcpy(event->name, g->name, sizeof event->name);
}

/* The length of the UTF-8 sequence at the start, or 0 if it is malformed or cut off. */
static size_t utf8_length(const unsigned char *bytes, size_t room)
{
    size_t length = *bytes > 0xf4 || *bytes < 0xc2 ? 0 : 2 + (*bytes >= 0xe0) + (*bytes >= 0xf0);
    if (!length || length > room || (*bytes == 0xe0 && bytes[1] < 0xa0) ||
        (*bytes == 0xed && bytes[1] > 0x9f) || (*bytes == 0xf0 && bytes[1] < 0x90) ||
        (*bytes == 0xf4 && bytes[1] > 0x8f))
        return 0;
    for (size_t i = 1; i < length; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

/* A JSON library would call malloc, which the runtime must not. */
static void add_json_name(struct text *text, const char *name)
{
    for (size_t at = 0; at < G_NAME_BYTES && name[at];) {
        unsigned char byte = (unsigned char)name[at];
        size_t length = byte >= 0x80
                            ? utf8_length((const unsigned char *)name + at, G_NAME_BYTES - at)
                            : byte >= ' ' && byte != '"' && byte != '\\';
        if (length)
            text_add_span(text, (struct span){name + at, name + at + length});
        else
            text_add(text, "\\u00%lx%lx", byte / 16UL, byte % 16UL);
        at += length ? length : 1;
    }
}

static void add_microseconds(struct text *text, const char *key, uint64_t cycles)
{
    uint64_t time = os_cycles_to_time(cycles);
    text_add(text, ",\"%s\":%lu.%lu%lu%lu", key, time / 1000, time / 100 % 10, time / 10 % 10,
             time % 10);
}

static void flush(struct text *text)
{
    os_write_all(os_own_fds[OWN_TRACE], (struct span){text->start, text->start + text->length});
    text->length = 0;
}

static void begin_event(struct text *text, uint32_t track, const char *phase, uint64_t cycles)
{
    if (text->length > text->capacity - 512)
        flush(text);
    text_add(text, ",\n{\"pid\":%d,\"tid\":%d,\"ph\":\"%s\"", os_pid, (int)track + 1, phase);
    add_microseconds(text, "ts", os_elapsed(timeline.origin, cycles));
}

static void add_slice(struct text *text, uint32_t track, const struct event *run,
                      const struct event *end)
{
    begin_event(text, track, "X", run->cycles);
    add_microseconds(text, "dur", os_elapsed(run->cycles, end->cycles));
    text_add(text, ",\"name\":\"G%d ", (int)run->g_index);
    add_json_name(text, end->name);
    text_add(text, "\",\"args\":{\"then waits for\":\"%s\"}}", wait_reason_name(end->reason));
}

static void add_track(struct text *text, uint32_t id)
{
    static const char *const instants[] = {[TRACE_CREATE] = "create", [TRACE_WAKE] = "wake",
                                           [TRACE_STEAL] = "steal",   [TRACE_HANDOFF] = "hand-off",
                                           [TRACE_RETAKE] = "retake", [TRACE_PREEMPT] = "preempt"};
    const struct track *track = &timeline.tracks[id];
    begin_event(text, id, "M", timeline.origin);
    text_add(text, ",\"name\":\"thread_name\",\"args\":{\"name\":\"");
    text_add(text, id != sched.gomaxprocs ? "P%d\"}}" : "without a P\"}}",
             (int)(id - (id > sched.gomaxprocs)));

    const struct event *run = nullptr;
    for (uint64_t end = track->count, i = os_elapsed(track->capacity, end); i < end; i++) {
        const struct event *event = &track->events[i % track->capacity];
        if (run && (event->kind <= TRACE_EXIT || event->kind == TRACE_RETAKE)) {
            add_slice(text, id, run, event->g_index == run->g_index ? event : run);
            run = nullptr;
        }
        if (event->kind == TRACE_RUN) {
            run = event;
        } else if (instants[event->kind]) {
            begin_event(text, id, "i", event->cycles);
            text_add(text, ",\"s\":\"t\",\"name\":\"%s\",\"args\":{\"g\":%d}}",
                     instants[event->kind], (int)event->g_index);
        }
    }
    if (run) {
        struct event now = *run;
        now.cycles = cpu_cycles();
        add_slice(text, id, run, &now);
    }
}

void trace_write(void)
{
    if (!__atomic_exchange_n(&tracing, false, __ATOMIC_SEQ_CST))
        return;
    char buffer[8192];
    struct text text = TEXT_IN(buffer);
    text_add(&text,
             "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"pid\":%d,\"ph\":\"M\","
             "\"name\":\"process_name\",\"args\":{\"name\":\"gmpthread\"}}",
             os_pid);
    for (uint32_t id = 0; id <= sched.procs_ever; id++)
        add_track(&text, id);
    text_add(&text, "\n]}\n");
    flush(&text);
}
