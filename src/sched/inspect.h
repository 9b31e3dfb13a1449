/* What gmpdump and the gdb script need in order to read the Gs from outside, even when the library
 * is stripped. The runtime itself never looks at it. */
#pragma once

#include "cpu/site.h"
#include "sched/m.h"

#define INSPECT_MAGIC "gmpthread anchor"

/* Every field that is read from outside. */
#define INSPECTED_FIELDS(X) \
    X(g_table, count)       \
    X(g_table, chunks)      \
    X(g, cpu.sp)            \
    X(g, cpu.core)          \
    X(g, cpu.on_cpu)        \
    X(g, pinned_m)          \
    X(g, frame)             \
    X(g, stopped_at)        \
    X(g, cpu_cycles)        \
    X(g, tid)               \
    X(g, wait_object)       \
    X(g, status)            \
    X(g, wait_reason)       \
    X(g, index)             \
    X(g, timer.deadline)    \
    X(g, timer.owner)       \
    X(g, clear_tid)         \
    X(g, name)              \
    X(m, core.spare_frame)  \
    X(m, g)                 \
    X(m, g0.sp)             \
    X(m, tid)               \
    X(m, id)                \
    X(m, next_in_all)       \
    X(m, stacks)            \
    X(cpu_frame, regs)      \
    X(stub, plan)           \
    X(stub, door)

#define INSPECT_DESCRIBE_FIELD(type, member) \
    {#type "." #member, offsetof(struct type, member), sizeof(typeof(((struct type *)0)->member))},
#define INSPECT_COUNT_FIELD(type, member) 0,
#define INSPECT_REASON_TEXT(name, text) text ","

/* gmpdump is compiled with the structures and only compares this; the gdb script learns from it. */
struct inspect_layout {
    char version[16];
    char wait_reasons[256]; /* in order, each followed by a comma */
    uint32_t g_bytes, gs_per_chunk, field_count;
    struct {
        char name[24];
        uint32_t offset, bytes;
    } fields[sizeof((char[]){INSPECTED_FIELDS(INSPECT_COUNT_FIELD)})];
};

#define INSPECT_LAYOUT                                                 \
    {                                                                  \
        .version = PACKAGE_VERSION,                                    \
        .wait_reasons = WAIT_REASONS(INSPECT_REASON_TEXT),             \
        .g_bytes = sizeof(struct g),                                   \
        .gs_per_chunk = G_CHUNK,                                       \
        .field_count = COUNT_OF(((struct inspect_layout *)0)->fields), \
        .fields = {INSPECTED_FIELDS(INSPECT_DESCRIBE_FIELD)},          \
    }

/* The only thing in the section .gmpthread. The gdb script has its shape in ANCHOR. */
struct inspect_anchor {
    [[gnu::nonstring]] char magic[sizeof INSPECT_MAGIC - 1];
    const struct inspect_anchor *self; /* tells the anchor from a stray copy of the magic */
    const struct g_table *gs;
    _Atomic(struct m *) *ms;
    const char *suspended; /* where a G that is off its CPU stands */
    const char *door, *door_leave, *door_end;
    void (*sigreturn)(void);
    struct inspect_layout layout;
};
